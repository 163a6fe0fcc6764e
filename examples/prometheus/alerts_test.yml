# Samples are a minute apart, from time 0. `stale` and `_` are failed scrapes.
# Each case lists everything that fires, so that a stray alert fails it too.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a crash, with a gap in scrapes while the container restarts
    interval: 1m
    input_series:
      - series: 'candor_exits_total{program="pg", reason="signaled", instance="db"}'
        values: 0x9 stale _ _ 1x40
      - series: 'candor_restarts_total{program="pg", scope="container", instance="db"}'
        values: 0x9 stale _ _ 1x40
      - series: 'candor_last_exit_info{program="pg", reason="signaled", signal="KILL", instance="db"}'
        values: _x13 1x40
      - series: 'candor_last_exit_timestamp_seconds{program="pg", instance="db"}'
        values: _x13 570x40
      - series: 'up{job="candor", instance="db"}'
        values: 1x9 0 0 0 1x40
    promql_expr_test:
      - eval_time: 12m
        expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 13m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
      - eval_time: 22m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
      - eval_time: 30m
        expr: *firing
        exp_samples: []
    alert_rule_test:
      - eval_time: 13m
        alertname: CandorCrashed
        exp_alerts:
          - exp_labels: {severity: warning, instance: db, program: pg, reason: signaled}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#signaled
              summary: pg on db ended with reason signaled
              description: &CandorCrashed candor's last message has the evidence and the next step. Read it in the container's log, or run `candor why` if the container is up.

  - name: a crash before the very first scrape, which a later gap does not resolve
    interval: 1m
    input_series:
      - series: 'candor_exits_total{program="pg", reason="failed", instance="db"}'
        values: _x3 1 1 stale _ _ 1x40
      - series: 'candor_last_exit_info{program="pg", reason="failed", instance="db"}'
        values: _x3 1 1 stale _ _ 1x40
      - series: 'candor_last_exit_timestamp_seconds{program="pg", instance="db"}'
        values: _x3 100 100 stale _ _ 100x40
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
      - eval_time: 20m
        expr: *firing
        exp_samples: []

  - name: a crash that a clean stop has replaced as the last exit
    interval: 1m
    input_series:
      - series: 'candor_exits_total{program="pg", reason="failed", instance="db"}'
        values: 0x4 1x20
      - series: 'candor_exits_total{program="pg", reason="stopped", instance="db"}'
        values: 0x4 1x20
      - series: 'candor_last_exit_info{program="pg", reason="stopped", instance="db"}'
        values: _x5 1x20
      - series: 'candor_last_exit_timestamp_seconds{program="pg", instance="db"}'
        values: _x5 290x20
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}

  - name: old failures on a new target, then a rollout
    interval: 1m
    input_series:
      - series: 'candor_exits_total{program="pg", reason="oom", instance="db"}'
        values: _x30 4x20
      - series: 'candor_oom_kills_total{instance="db"}'
        values: _x30 4x20
      - series: 'candor_exits_total{program="pg", reason="stopped", instance="db"}'
        values: _x30 0x4 1x15
      - series: 'candor_consecutive_failures{program="pg", instance="db"}'
        values: _x30 4x4 0x15
      - series: 'candor_last_exit_info{program="pg", reason="oom", instance="db"}'
        values: _x30 1x4 stale
      - series: 'candor_last_exit_info{program="pg", reason="stopped", instance="db"}'
        values: _x35 1x15
      - series: 'candor_last_exit_timestamp_seconds{program="pg", instance="db"}'
        values: _x30 60x4 2090x15
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples: []
      - eval_time: 36m
        expr: *firing
        exp_samples: []

  - name: a lost history resets the counters
    interval: 1m
    input_series:
      - series: 'candor_exits_total{program="pg", reason="failed", instance="db"}'
        values: 5x9 0x20
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 12m
        expr: *firing
        exp_samples: []

  - name: an OOM kill that candor saw
    interval: 1m
    input_series:
      - series: 'candor_exits_total{program="pg", reason="oom", instance="db"}'
        values: 0x4 1x30
      - series: 'candor_oom_kills_total{instance="db"}'
        values: 0x4 1x30
      - series: 'candor_last_exit_info{program="pg", reason="oom", signal="KILL", instance="db"}'
        values: _x5 1x30
      - series: 'candor_last_exit_timestamp_seconds{program="pg", instance="db"}'
        values: _x5 290x30
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
          - {labels: '{alertname="CandorOOMKilled"}', value: 1}
      - eval_time: 25m
        expr: *firing
        exp_samples: []
    alert_rule_test:
      - eval_time: 5m
        alertname: CandorOOMKilled
        exp_alerts:
          - exp_labels: {severity: critical, instance: db}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candoroomkilled
              summary: db ran out of memory
              description: &CandorOOMKilled Raise the memory limit, or lower the database's cache and connection settings. The evidence is in the container's log.

  - name: an OOM kill before the very first scrape
    interval: 1m
    input_series:
      - series: 'candor_exits_total{program="pg", reason="oom", instance="db"}'
        values: 1x9
      - series: 'candor_last_exit_info{program="pg", reason="oom", instance="db"}'
        values: 1x9
      - series: 'candor_last_exit_timestamp_seconds{program="pg", instance="db"}'
        values: 0x9
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 1m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
          - {labels: '{alertname="CandorOOMKilled"}', value: 1}

  - name: an OOM kill that the program survived
    interval: 1m
    input_series:
      - series: 'candor_oom_kills_total{instance="db"}'
        values: 0x4 1x9
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorOOMKilled"}', value: 1}

  - name: an OOM kill that took candor too
    interval: 1m
    input_series:
      - series: 'candor_exits_total{program="pg", reason="unreported", instance="db"}'
        values: 0x4 stale 1x30
      - series: 'candor_oom_kills_total{instance="db"}'
        values: 0x4 stale 1x30
      - series: 'candor_last_exit_info{program="pg", reason="unreported", cause="probable-oom", instance="db"}'
        values: _x6 1x30
      - series: 'candor_last_exit_timestamp_seconds{program="pg", instance="db"}'
        values: _x6 290x30
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
          - {labels: '{alertname="CandorOOMKilled"}', value: 1}
      - eval_time: 25m
        expr: *firing
        exp_samples: []
    alert_rule_test:
      - eval_time: 6m
        alertname: CandorOOMKilled
        exp_alerts:
          - exp_labels: {severity: critical, instance: db, cause: probable-oom}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#probable-oom
              summary: db probably ran out of memory
              description: *CandorOOMKilled

  - name: a kill with another cause
    interval: 1m
    input_series:
      - series: 'candor_last_exit_info{program="pg", reason="unreported", cause="killed-while-stopping", instance="db"}'
        values: 1x9
      - series: 'candor_last_exit_timestamp_seconds{program="pg", instance="db"}'
        values: 0x9
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 1m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}

  - name: three failures in half an hour, whatever their reasons
    interval: 1m
    input_series:
      - series: 'candor_exits_total{program="pg", reason="signaled", instance="db"}'
        values: 0x9 1x50
      - series: 'candor_exits_total{program="pg", reason="failed", instance="db"}'
        values: 0x27 1x4 2x30
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
      - eval_time: 33m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
          - {labels: '{alertname="CandorCrashLoop"}', value: 1}
      - eval_time: 55m
        expr: *firing
        exp_samples: []
    alert_rule_test:
      - eval_time: 33m
        alertname: CandorCrashLoop
        exp_alerts:
          - exp_labels: {severity: critical, instance: db, program: pg}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorcrashloop
              summary: pg on db keeps failing
              description: &CandorCrashLoop Read candor's last message in the container's log. To keep the container up for repairs without the database, set --hold-file to a path that exists.

  - name: a crash loop that was scraped only once
    interval: 1m
    input_series:
      - series: 'candor_consecutive_failures{program="pg", instance="db"}'
        values: _x5 3 stale
      - series: 'candor_last_exit_info{program="pg", reason="failed", instance="db"}'
        values: _x5 1 stale
      - series: 'candor_last_exit_timestamp_seconds{program="pg", instance="db"}'
        values: _x5 290 stale
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
          - {labels: '{alertname="CandorCrashLoop"}', value: 1}
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
          - {labels: '{alertname="CandorCrashLoop"}', value: 1}

  - name: a third failure, long after the second
    interval: 1m
    input_series:
      - series: 'candor_consecutive_failures{program="pg", instance="db"}'
        values: 2x39 3x9
      - series: 'candor_exits_total{program="pg", reason="failed", instance="db"}'
        values: 2x39 3x9
      - series: 'candor_last_exit_info{program="pg", reason="failed", instance="db"}'
        values: 1x49
      - series: 'candor_last_exit_timestamp_seconds{program="pg", instance="db"}'
        values: -9000x39 2390x9
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 41m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}

  - name: a restart in place
    interval: 1m
    input_series:
      - series: 'candor_restarts_total{program="pg", scope="process", instance="db"}'
        values: 0x4 1x30
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples: []
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorRestartedInPlace"}', value: 1}
      - eval_time: 25m
        expr: *firing
        exp_samples: []
    alert_rule_test:
      - eval_time: 5m
        alertname: CandorRestartedInPlace
        exp_alerts:
          - exp_labels: {severity: warning, instance: db, program: pg, scope: process}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorrestartedinplace
              summary: pg on db was restarted inside its container
              description: &CandorRestartedInPlace The container's restart count does not show this. candor's lines in the container's log say why, as does `candor history`. `candor restart` and `candor resume` count too.

  - name: still starting after 15 minutes
    interval: 1m
    input_series:
      - series: 'candor_program_state{program="pg", state="starting", instance="db"}'
        values: _ 1x19 0x9
      - series: 'candor_program_state{program="pg", state="running", instance="db"}'
        values: _ 0x19 1x9
      - series: 'candor_program_start_time_seconds{program="pg", instance="db"}'
        values: _ 30x29
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 15m
        expr: *firing
        exp_samples: []
      - eval_time: 16m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorNeverReady"}', value: 1}
      - eval_time: 21m
        expr: *firing
        exp_samples: []
    alert_rule_test:
      - eval_time: 16m
        alertname: CandorNeverReady
        exp_alerts:
          - exp_labels: {severity: warning, instance: db, program: pg}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorneverready
              summary: pg on db started but did not become ready
              description: &CandorNeverReady "`candor status` shows what the checks find. If the container has ended, read the container's log. Let a recovery that is making progress finish."

  - name: ended as never ready
    interval: 1m
    input_series:
      - series: 'candor_exits_total{program="pg", reason="never-ready", instance="db"}'
        values: 0x4 1x9
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorCrashed"}', value: 1}
          - {labels: '{alertname="CandorNeverReady"}', value: 1}

  - name: a spike in memory, then a leak
    interval: 1m
    input_series:
      - series: 'candor_memory_working_set_bytes{instance="db"}'
        values: 91 91 97 91x6 92 93 94 95x6
      - series: 'candor_memory_limit_bytes{instance="db"}'
        values: 100x19
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 3m
        expr: *firing
        exp_samples: []
      - eval_time: 9m
        expr: *firing
        exp_samples: []
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorNearMemoryLimit"}', value: 1}
    alert_rule_test:
      - eval_time: 15m
        alertname: CandorNearMemoryLimit
        exp_alerts:
          - exp_labels: {severity: warning, instance: db}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candornearmemorylimit
              summary: db has grown to 97% of its memory limit
              description: &CandorNearMemoryLimit Raise the memory limit, or lower the database's cache and connection settings, before the kernel kills it.

  - name: no memory limit
    interval: 1m
    input_series:
      - series: 'candor_memory_working_set_bytes{instance="db"}'
        values: 95x19
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 15m
        expr: *firing
        exp_samples: []

  - name: the state directory stops working
    interval: 1m
    input_series:
      - series: 'candor_state_persistent{instance="db"}'
        values: 1x19 0x19
      - series: 'up{job="candor", instance="db"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 19m
        expr: *firing
        exp_samples: []
      - eval_time: 34m
        expr: *firing
        exp_samples: []
      - eval_time: 35m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorHistoryNotPersistent"}', value: 1}
    alert_rule_test:
      - eval_time: 35m
        alertname: CandorHistoryNotPersistent
        exp_alerts:
          - exp_labels: {severity: warning, instance: db}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candorhistorynotpersistent
              summary: db cannot keep its history, so a crash may raise no alert
              description: &CandorHistoryNotPersistent Mount a writable volume at /var/lib/candor, or set --state-dir. An emptyDir will do. If there is one, candor's log says what is wrong with it.

  - name: a target that stays down
    interval: 1m
    input_series:
      - series: 'up{job="candor", instance="db"}'
        values: 1x4 0x9
    promql_expr_test:
      - eval_time: 9m
        expr: *firing
        exp_samples: []
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorTargetMissing"}', value: 1}
    alert_rule_test:
      - eval_time: 10m
        alertname: CandorTargetMissing
        exp_alerts:
          - exp_labels: {severity: critical, instance: db, job: candor}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candortargetmissing
              summary: Prometheus cannot scrape db
              description: &CandorTargetMissing The container is down, or keeps ending without waiting for a scrape (see --linger). Read candor's last message in the container's log. If it runs, check --listen and the scrape configuration.

  - name: no target at all
    interval: 1m
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="CandorTargetMissing"}', value: 1}
    alert_rule_test:
      - eval_time: 5m
        alertname: CandorTargetMissing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#candortargetmissing
              summary: Prometheus cannot scrape any candor
              description: No target is candor's. Check --listen and the scrape configuration.
