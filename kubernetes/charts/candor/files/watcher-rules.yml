# Rules for the series of `kubectl candor watch`, which must be scraped with honor_labels.
# The chart makes a PrometheusRule of this file. A plain Prometheus can load it as it is.
groups:
  - name: candor-watcher
    # This has to divide a minute, or a sum over the first rule's minutes would count some failures twice and others not at all.
    interval: 15s
    rules:
      # The failures of the last minute. increase() would miss the first of each kind, whose counter is born at 1.
      # So this subtracts the value of a minute ago: the last one known if that scrape failed, and none if it was an earlier watcher's.
      # A counter with no such value is new, and counts in full, unless it is this Prometheus that is new to an old watcher.
      - record: candor:pod_failures:increase1m
        expr: |
          sum by (namespace, workload, container, reason, cause) (
            candor_pod_exits_total{reason!~"stopped|completed"} - (
              (
                candor_pod_exits_total offset 1m
                or last_over_time(candor_pod_exits_total[1h] offset 1m) unless on (job, instance) candor_watcher_up offset 1m
              )
              unless on (job, instance) candor_watcher_start_time_seconds != last_over_time(candor_watcher_start_time_seconds[1h] offset 1m)
            ) >= 0
            or candor_pod_exits_total{reason!~"stopped|completed"} unless on (job, instance) (
              time() - candor_watcher_start_time_seconds > 3600 unless last_over_time(candor_watcher_start_time_seconds[1h] offset 1m)
            )
          ) > 0

      - alert: CandorPodFailed
        expr: max_over_time(candor:pod_failures:increase1m[15m])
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
          max_over_time(candor:pod_failures:increase1m[30m])
            and on (namespace, workload, container)
          sum by (namespace, workload, container) (sum_over_time(candor:pod_failures:increase1m[30m:1m])) >= 3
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
