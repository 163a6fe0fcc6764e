# promtool's cases for the chart's rules, as rendered with the port rules too. PANEL stands for the query of a dashboard panel.
rule_files: [rules.yml]
evaluation_interval: 15s
tests:
  - name: an empty cluster
    promql_expr_test:
      - {eval_time: 1h, expr: 'last_over_time(ALERTS[1h])', exp_samples: []}

  - name: rollouts, and a new watcher after a gap
    interval: 1m
    input_series:
      - {series: 'candor_watcher_up{job="w", instance="a"}', values: 1x20 stale}
      - {series: 'candor_watcher_up{job="w", instance="b"}', values: _x25 1x40}
      - {series: 'candor_watcher_start_time_seconds{job="w", instance="b"}', values: _x25 1500x40}
      - {series: 'candor_pod_exits_total{job="w", instance="a", namespace="n", workload="pg", reason="stopped"}', values: _x5 1+1x15 stale}
    promql_expr_test:
      - {eval_time: 1h, expr: 'last_over_time(ALERTS{alertstate="firing"}[1h])', exp_samples: []}
      - eval_time: 1h
        expr: &failures PANEL Failures
        exp_samples: [{value: 0}]

  - name: the first failure of a workload
    interval: 1m
    input_series:
      - {series: &up 'candor_watcher_up{job="w", instance="a"}', values: 1x200}
      - {series: &started 'candor_watcher_start_time_seconds{job="w", instance="a"}', values: 0x200}
      - series: &exits candor_pod_exits_total{job="w", instance="a", namespace="shop", workload="pg", container="db", reason="failed", cause="disk-full"}
        values: _x100 1x100
    alert_rule_test:
      - eval_time: 100m
        alertname: CandorPodFailed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, workload: pg, container: db, reason: failed, cause: disk-full}
            exp_annotations:
              runbook_url: https://github.com/candor-init/candor/blob/main/docs/runbook.md#disk-full
              summary: "shop/pg has failed: disk-full"
              description: Its container db ended with reason failed. `kubectl candor why -n shop` names the pod, and says what to do.
    promql_expr_test:
      - {eval_time: 114m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: [{labels: '{alertname="CandorPodFailed"}', value: 1}]}
      - {eval_time: 117m, expr: *firing, exp_samples: []}
      - eval_time: 200m
        expr: PANEL Which databases failed, and why
        exp_samples:
          - {labels: '{namespace="shop", workload="pg", container="db", reason="failed", cause="disk-full"}', value: 1}

  - name: a crash loop, whose failures fall to two watchers and two causes
    interval: 1m
    input_series:
      - {series: *exits, values: _x5 1x5 2x5 stale}
      - {series: 'candor_pod_exits_total{job="w", instance="b", namespace="shop", workload="pg", container="db", reason="oom"}', values: _x22 1x60}
    promql_expr_test:
      - {eval_time: 21m, expr: 'ALERTS{alertname="CandorPodKeepsFailing"}', exp_samples: []}
      - eval_time: 22m
        expr: count by (reason, cause) (ALERTS{alertname="CandorPodKeepsFailing"})
        exp_samples: [{labels: '{reason="failed", cause="disk-full"}', value: 1}, {labels: '{reason="oom"}', value: 1}]
      - {eval_time: 1h, expr: *firing, exp_samples: []}
      - {eval_time: 1h, expr: *failures, exp_samples: [{value: 3}]}

  - name: failed scrapes count nothing twice, and lose nothing
    interval: 1m
    input_series:
      - {series: *up, values: 1x20 stale _x6 1x9 stale _x6 1x30}
      - {series: *started, values: 0x20 stale _x6 0x9 stale _x6 0x30}
      - {series: *exits, values: _ 1x19 stale _x6 1x9 stale _x6 2x30}
    promql_expr_test:
      - {eval_time: 35m, expr: *firing, exp_samples: []}
      - {eval_time: 1h, expr: *failures, exp_samples: [{value: 2}]}

  - name: a scrape fails just after a failure
    interval: 15s
    input_series:
      - {series: *started, values: 0x19 stale 0x40}
      - {series: *exits, values: _x18 1 1 stale 1x40}
    promql_expr_test:
      - {eval_time: 10m, expr: *failures, exp_samples: [{value: 1}]}

  - name: a workload's counter expires, and the workload comes back and fails again
    interval: 1m
    input_series:
      - {series: *started, values: 0x60}
      - {series: *exits, values: _ 1x20 stale _x9 1x20}
    promql_expr_test:
      - {eval_time: 1h, expr: *failures, exp_samples: [{value: 2}]}

  - name: a watcher restarts at the same address, and its counter comes back to the same value, at once and later
    interval: 1m
    input_series:
      - {series: *up, values: 1x60}
      - {series: *started, values: 0x19 1200x19 2400x20}
      - {series: *exits, values: _ 1x38 stale _x9 1x10}
    promql_expr_test:
      - {eval_time: 1h, expr: *failures, exp_samples: [{value: 3}]}

  - name: Prometheus is new to a watcher that has counted for days
    interval: 1m
    input_series:
      - {series: *up, values: 1x60}
      - {series: *started, values: -500000x60}
      - {series: *exits, values: 7x29 8x30}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - {eval_time: 1h, expr: *failures, exp_samples: [{value: 1}]}

  - name: the watcher loses the API server, and later goes away
    interval: 1m
    input_series:
      - {series: *up, values: 1x9 0x19 1x9 stale}
    promql_expr_test:
      - {eval_time: 19m, expr: *firing, exp_samples: []}
      - {eval_time: 21m, expr: *firing, exp_samples: [{labels: '{alertname="CandorWatcherDown"}', value: 1}]}
      - {eval_time: 35m, expr: *firing, exp_samples: []}
      - {eval_time: 51m, expr: *firing, exp_samples: [{labels: '{alertname="CandorWatcherDown"}', value: 1}]}
