# Rules for the series of `kubectl candor watch`, which must be scraped with honor_labels.
# The chart makes a PrometheusRule of this file. A plain Prometheus can load it as it is.
groups:
  - name: candor-watcher
    interval: 15s
    rules:
      # increase() would miss the first failure of each kind, whose counter is born at 1. So these two rules note what each
      # evaluation has seen, and the third subtracts the last note. A counter that its watcher no longer has is noted as 0.
      - record: candor:watcher_start:seen
        expr: candor_watcher_start_time_seconds

      - record: candor:pod_failures:seen
        expr: |
          candor_pod_exits_total{reason!~"stopped|completed"}
          or 0 * (last_over_time(candor:pod_failures:seen[1h]) > 0) and on (job, instance) candor_watcher_start_time_seconds

      # Each failure is in exactly one sample, whatever scrapes or evaluations are missed, so sum_over_time() counts them.
      # A counter with no note from the same watcher counts in full, unless it is this Prometheus that is new to an old watcher.
      - record: candor:pod_failures:new
        expr: |
          sum by (namespace, workload, container, reason, cause) (
            candor_pod_exits_total{reason!~"stopped|completed"} - (
              last_over_time(candor:pod_failures:seen[1h] offset 1s)
                unless on (job, instance) candor_watcher_start_time_seconds != last_over_time(candor:watcher_start:seen[1h] offset 1s)
            ) >= 0
            or candor_pod_exits_total{reason!~"stopped|completed"} unless on (job, instance) (
              time() - candor_watcher_start_time_seconds > 3600 unless last_over_time(candor:watcher_start:seen[1h] offset 1s)
            )
          ) > 0

      - alert: CandorPodFailed
        expr: max_over_time(candor:pod_failures:new[15m])
        labels:
          severity: warning
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#{{ or $labels.cause $labels.reason }}
          summary: "{{ $labels.namespace }}/{{ $labels.workload }} has failed: {{ or $labels.cause $labels.reason }}"
          description: >-
            Its container {{ $labels.container }} ended with reason {{ $labels.reason }}.
            `kubectl candor why -n {{ $labels.namespace }}` names the pod, and says what to do.

      # The failures may be of different pods and causes. There is an alert for each cause.
      - alert: CandorPodKeepsFailing
        expr: |
          max_over_time(candor:pod_failures:new[30m])
            and on (namespace, workload, container)
          sum by (namespace, workload, container) (sum_over_time(candor:pod_failures:new[30m])) >= 3
        labels:
          severity: critical
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#{{ or $labels.cause $labels.reason }}
          summary: "{{ $labels.namespace }}/{{ $labels.workload }} keeps failing: {{ or $labels.cause $labels.reason }}"
          description: >-
            Its container {{ $labels.container }} has failed three times or more in 30 minutes.
            `kubectl candor why -n {{ $labels.namespace }}` names the pods, and says what to do.

      # absent() would also page on a cluster that gets the rules before the watcher.
      - alert: CandorWatcherDown
        expr: group by (job) (last_over_time(candor_watcher_up[1d])) unless on (job) candor_watcher_up == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorwatcherdown
          summary: "{{ $labels.job }} is not watching pods, so a database's failure raises no alert"
          description: The watcher is down, cannot be scraped or cannot reach the API server. Read its pod's status and log.
