# These rules need no particular job name, so they work with a plain scrape config and
# with the Prometheus Operator. An alert about an ending fires at once and lasts about
# 15 minutes. Its advice needs no running container. Test with: go test -tags servers .
# The runbook's address follows the Go module's path. Change it if you keep the manual elsewhere.
groups:
  # One group, because rules read what earlier ones record, and only a group is evaluated in order.
  - name: candor
    rules:
      # A target is candor's if its job or its port is named so, or if it has ever served
      # candor's metrics. The last line keeps that knowledge for as long as it stays down.
      - record: candor:target:up
        expr: |
          up{job="candor"} or up{endpoint="candor"}
          or up and on (job, instance) (last_over_time(candor_build_info[2m]) or last_over_time(candor:target:up[1h]))

      # The time of each kind of ending, for ten minutes after it. Unlike increase(), this needs no earlier sample.
      # A container that lingers is scraped once, and its series may be stale again by the next evaluation. So the
      # subquery looks between evaluations, and pairs labels only with the time from the same scrape.
      - record: candor:recent_exit:info
        expr: |
          (
            candor_last_exit_info * ignoring (reason, signal, cause) group_left candor_last_exit_timestamp_seconds
            or max_over_time((candor_last_exit_info * ignoring (reason, signal, cause) group_left candor_last_exit_timestamp_seconds)[2m:500ms])
            or last_over_time(candor:recent_exit:info[10m])
          ) > time() - 10 * 60

      - record: candor:recent_failure:info
        expr: |
          group without (signal, cause) (
            increase(candor_exits_total{reason!~"stopped|completed"}[15m]) > 0
            or max_over_time(candor:recent_exit:info{reason!~"stopped|completed"}[5m])
          )

      # The counters say that it failed, and the last exit adds the cause where candor found one.
      - alert: CandorCrashed
        expr: |
          group without (signal) (max_over_time(candor:recent_exit:info{cause!=""}[10m])) and ignoring (cause) candor:recent_failure:info
          or ignoring (cause) candor:recent_failure:info
        labels:
          severity: warning
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#{{ or $labels.cause $labels.reason }}
          summary: "{{ $labels.program }} on {{ or $labels.pod $labels.instance }} ended with reason {{ $labels.reason }}{{ with $labels.cause }} ({{ . }}){{ end }}"
          description: >-
            candor's last message has the evidence and the next step. Read it in {{ if $labels.pod }}`kubectl -n {{ $labels.namespace }} describe pod {{ $labels.pod }}`{{ else }}the container's log{{ end }},
            or run `candor why` if the container is up.

      # candor_oom_kills_total also counts kills that the main process survived,
      # and inferred ones. Those keep their cause, so that the summary says "probably".
      - alert: CandorOOMKilled
        expr: |
          group without (program, reason, signal) (
            max_over_time(candor:recent_exit:info{cause="probable-oom"}[5m])
            or max_over_time(candor:recent_exit:info{reason="oom"}[5m])
            or (
              (increase(candor_oom_kills_total[15m]) > 0 or increase(candor_exits_total{reason="oom"}[15m]) > 0)
                unless ignoring (program, reason, signal, cause) max_over_time(candor:recent_exit:info{cause=~"probable-oom|heap-exhausted"}[10m])
            )
          )
        labels:
          severity: critical
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#{{ or $labels.cause "candoroomkilled" }}
          summary: >-
            {{ or $labels.pod $labels.instance }} {{ if eq $labels.cause "probable-oom" }}probably {{ end }}ran out of
            {{ if eq $labels.cause "heap-exhausted" }}Java heap{{ else }}memory{{ end }}
          description: >-
            {{ if eq $labels.cause "heap-exhausted" }}Raise -Xmx, and the memory limit with it.{{ else }}Raise
            the memory limit, or lower the database's cache and connection settings.{{ end }}
            The evidence is in {{ if $labels.pod }}`kubectl -n {{ $labels.namespace }} describe pod {{ $labels.pod }}`{{ else }}the container's log{{ end }}.

      # This subtracts, because increase() extrapolates two failures on a new target to three.
      # Consecutive failures can be months apart, so they count only on a new target.
      # With no history every container counts from 0, so the last part counts the times of exit, unless one was clean.
      - record: candor:crash_loop:info
        expr: |
          group without (reason) (
            sum without (reason) (
              last_over_time(candor_exits_total{reason!~"stopped|completed"}[30m]) - min_over_time(candor_exits_total[30m])
            ) >= 3
            or (
              last_over_time(candor_consecutive_failures[15m]) >= 3
                and max without (reason, signal, cause) (max_over_time(candor:recent_exit:info[5m]))
                unless last_over_time(candor_consecutive_failures[1h] offset 30m)
            )
            or (
              changes(candor_last_exit_timestamp_seconds[30m]) + (min_over_time(candor_last_exit_timestamp_seconds[30m]) > bool time() - 30 * 60) >= 3
                and ignoring (program) min_over_time(candor_state_persistent[30m]) == 0
                unless ignoring (reason, signal, cause) max_over_time(candor:recent_exit:info{reason=~"stopped|completed"}[30m])
            )
          )

      - alert: CandorCrashLoop
        expr: |
          group without (reason, signal) (max_over_time(candor:recent_exit:info{cause!=""}[20m])) and ignoring (cause) candor:crash_loop:info
          or ignoring (cause) candor:crash_loop:info
        labels:
          severity: critical
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#{{ or $labels.cause "candorcrashloop" }}
          summary: "{{ $labels.program }} on {{ or $labels.pod $labels.instance }} keeps failing{{ with $labels.cause }} ({{ . }}){{ end }}"
          description: >-
            Read candor's last message in {{ if $labels.pod }}`kubectl -n {{ $labels.namespace }} describe pod {{ $labels.pod }}`{{ else }}the container's log{{ end }}.
            To keep the container up for repairs without the database, set --hold-file to a path that exists.

      - alert: CandorRestartedInPlace
        expr: increase(candor_restarts_total{scope="process"}[15m]) > 0
        labels:
          severity: warning
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorrestartedinplace
          summary: "{{ $labels.program }} on {{ or $labels.pod $labels.instance }} was restarted inside its container"
          description: >-
            The container's restart count does not show this. candor's lines in the container's log say why, as does
            `candor history`. `candor restart` and `candor resume` count too.

      - alert: CandorNeverReady
        expr: |
          group without (reason, signal, cause, state) (
            increase(candor_exits_total{reason="never-ready"}[15m]) > 0
            or max_over_time(candor:recent_exit:info{reason="never-ready"}[5m])
            or (
              candor_program_state{state="starting"} == 1
                and ignoring (state) time() - (candor_program_start_time_seconds > 0) > 15 * 60
            )
          )
        labels:
          severity: warning
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorneverready
          summary: "{{ $labels.program }} on {{ or $labels.pod $labels.instance }} started but did not become ready"
          description: >-
            `candor status` shows what the checks find. If the container has ended, read {{ if $labels.pod }}`kubectl -n {{ $labels.namespace }} describe pod {{ $labels.pod }}`{{ else }}the container's log{{ end }}.
            Let a recovery that is making progress finish.

      # A program is in the state "running" from when it is first ready. A lost data directory has its own alert.
      # A pod in trouble misses scrapes, and the last sample keeps each miss from starting the five minutes anew.
      - record: candor:unready:info
        expr: |
          last_over_time(candor_program_ready[150s]) == 0
            unless ignoring (state) last_over_time(candor_program_state{state!="running"}[150s]) == 1
            unless ignoring (program) last_over_time(candor_data_dir_up[150s]) == 0

      - alert: CandorUnready
        expr: |
          group without (probe) (last_over_time(candor_check_up{probe="ready"}[150s]) == 0) and ignoring (check) candor:unready:info
          or ignoring (check) candor:unready:info
        for: 5m
        labels:
          severity: critical
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorunready
          summary: "{{ $labels.program }} on {{ or $labels.pod $labels.instance }} is no longer ready{{ with $labels.check }}: it fails {{ . }}{{ end }}"
          description: The container's log has what the check found, in a line with "fails its check". So has `candor status`.

      - alert: CandorDataDirLost
        expr: candor_data_dir_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candordatadirlost
          summary: "{{ or $labels.pod $labels.instance }} has lost its data directory"
          description: >-
            It was unmounted, replaced or emptied, or it hangs; the container's log says which. Repair the volume
            before a restart, or the database may start from nothing.

      # A trend needs half an hour of samples, or a first load of data would pass for one.
      - alert: CandorDiskFilling
        expr: |
          candor_data_dir_free_bytes / candor_data_dir_size_bytes < 0.1
          or (
            candor_data_dir_free_bytes / candor_data_dir_size_bytes < 0.4
              and predict_linear(candor_data_dir_free_bytes[1h], 4 * 3600) < 0
              and candor_data_dir_free_bytes offset 30m
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candordiskfilling
          summary: "The disk of {{ $labels.program }} on {{ or $labels.pod $labels.instance }} is filling: {{ $value | humanizePercentage }} is free"
          description: Enlarge the volume, or remove old logs and backups. Never delete the database's write-ahead log by hand.

      # A container cannot see its own grace period. The first line is for targets that are labelled with
      # theirs, as the example PodMonitor does, and the last has the default of Kubernetes. Add a line for yours.
      - record: candor:grace_period:seconds
        expr: |
          0 * candor_last_stop_duration_seconds{grace_period="5m"} + 300
          or 0 * candor_last_stop_duration_seconds + 30

      - alert: CandorSlowStop
        expr: |
          candor_last_stop_duration_seconds > 0.8 * candor:grace_period:seconds
            unless time() - candor_last_exit_timestamp_seconds > 3600
            unless ignoring (reason, signal, cause) candor_last_exit_info{reason!="stopped"}
        labels:
          severity: warning
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorslowstop
          summary: "{{ $labels.program }} on {{ or $labels.pod $labels.instance }} took {{ $value | humanizeDuration }} to stop, which nears its grace period"
          description: >-
            A stop that outlasts it ends in KILL and a recovery. Raise terminationGracePeriodSeconds, and
            keep the rule candor:grace_period:seconds in step with it.

      # The working set, which includes active page cache, stands in for a candor that serves nothing better.
      - record: candor:memory:bytes
        expr: candor_memory_unreclaimable_bytes or candor_memory_working_set_bytes

      # A peak evens out a server that breathes, and bridges missed scrapes. It is kept only above 90% of the
      # limit, so the climb of a start is no growth. A container with no limit has no candor_memory_limit_bytes.
      - record: candor:high_memory:bytes
        expr: max_over_time(candor:memory:bytes[15m]) > 0.9 * last_over_time(candor_memory_limit_bytes[15m])

      # Some healthy servers take nearly all of their limit and stay there. A leak goes on: within 6 hours it takes two
      # fifths of the room that was left, or it creeps up in both halves of a day, which a daily cycle does not.
      # Growth is in bytes, so that a lower limit is none. After a higher one, it counts from 90% of that.
      - record: candor:growing_memory:info
        expr: |
          group without () (
            min_over_time(candor:memory:bytes[1m]) > 0.6 * min_over_time(candor:high_memory:bytes[6h]) + 0.4 * candor_memory_limit_bytes
              and candor:memory:bytes > 0.94 * candor_memory_limit_bytes
            or candor:high_memory:bytes - candor:high_memory:bytes offset 12h > 0.0025 * candor_memory_limit_bytes
              and candor:high_memory:bytes offset 12h - candor:high_memory:bytes offset 24h > 0.0025 * candor_memory_limit_bytes
          )

      # It outlasts the growth by an hour, so that a leak which comes in steps is one alert.
      - alert: CandorNearMemoryLimit
        expr: candor:high_memory:bytes / last_over_time(candor_memory_limit_bytes[15m]) and max_over_time(candor:growing_memory:info[1h])
        labels:
          severity: warning
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candornearmemorylimit
          summary: "{{ or $labels.pod $labels.instance }} has grown to {{ $value | humanizePercentage }} of its memory limit"
          description: Raise the memory limit, or lower the database's cache and connection settings, before the kernel kills it.

      - alert: CandorHistoryNotPersistent
        expr: candor_state_persistent == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorhistorynotpersistent
          summary: "{{ or $labels.pod $labels.instance }} cannot keep its history, so a crash may raise no alert"
          description: Mount a writable volume at /var/lib/candor, or set --state-dir. An emptyDir will do. If there is one, candor's log says what is wrong with it.

      # A target in a crash loop is down for most of each back-off, and has its own alert.
      - alert: CandorTargetMissing
        expr: candor:target:up == 0 unless on (job, instance) candor:crash_loop:info or absent(candor:target:up)
        for: 5m
        labels:
          severity: critical
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candortargetmissing
          summary: 'Prometheus cannot scrape {{ or $labels.pod $labels.instance "any candor" }}'
          description: >-
            {{ if $labels.instance }}The container is down, or keeps ending without waiting for a scrape (see --linger). Read candor's last message in
            {{ if $labels.pod }}`kubectl -n {{ $labels.namespace }} describe pod {{ $labels.pod }}`{{ else }}the container's log{{ end }}.
            If it runs, check{{ else }}No target is candor's. Check{{ end }} --listen and the scrape configuration.

      # A pod that is deleted or cannot be scheduled is no target at all, so only the count shows it.
      # The usual count is the most that were ready for 15 minutes, which leaves out the spare pods of a rollout.
      - record: candor:targets:count
        expr: count by (job, namespace) (candor:target:up)

      - record: candor:ready_targets:count
        expr: sum by (job, namespace) (max without (program) (candor_program_ready))

      - record: candor:targets:usual_count
        expr: max_over_time(min_over_time(candor:ready_targets:count[15m])[3h:1m])

      - alert: CandorPodMissing
        expr: candor:targets:usual_count - (candor:targets:count or 0 * candor:targets:usual_count) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorpodmissing
          summary: "{{ $labels.job }} is missing {{ $value }} of its usual targets"
          description: >-
            Look for a pod that is Pending or gone{{ with $labels.namespace }}, with `kubectl -n {{ . }} get pods`{{ end }}.
            If you scaled down, silence this; it ends by itself after three hours.
