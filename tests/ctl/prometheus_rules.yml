# For promtool test rules. Processes 1 and 2 are slowed workers of one container; 3 is healthy.
# 4 has the same name in another container. It is held back as much, but its threads are right.
rule_files: [../../scripts/prometheus/rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'libplace_cpu_seconds_total{process="slow",pid="1"}', values: 0+60x20}
      - {series: 'libplace_cpu_seconds_total{process="slow",pid="2"}', values: 0+0x20}
      - {series: 'libplace_cpu_seconds_total{process="well",pid="3"}', values: 0+60x20}
      - {series: 'libplace_throttled_seconds_total{process="slow",pid="1"}', values: 0+30x20}
      - {series: 'libplace_throttled_seconds_total{process="slow",pid="2"}', values: 0+30x20}
      - {series: 'libplace_throttled_seconds_total{process="well",pid="3"}', values: 0+0x20}
      - {series: 'libplace_waiting_threads{process="slow",pid="1"}', values: 2+0x20}
      - {series: 'libplace_waiting_threads{process="well",pid="3"}', values: 0+0x20}
      - {series: 'libplace_busy_threads{process="slow",pid="1"}', values: 4+0x20}
      - {series: 'libplace_busy_threads{process="well",pid="3"}', values: 1+0x20}
      - {series: 'libplace_loaded{process="slow",pid="1"}', values: 1+0x20}
      - {series: 'libplace_loaded{process="well",pid="3"}', values: 1+0x20}
      - {series: 'libplace_enabled{process="slow",pid="1"}', values: 0+0x20}
      - {series: 'libplace_enabled{process="well",pid="3"}', values: 1+0x20}
      - {series: 'libplace_finding{process="slow",pid="1",finding="throttled"}', values: 1+0x20}
      - {series: 'libplace_cpu_seconds_total{process="slow",pid="4",container="c"}', values: 0+60x20}
      - series: 'libplace_throttled_seconds_total{process="slow",pid="4",container="c"}'
        values: 0+30x20
      - {series: 'libplace_waiting_threads{process="slow",pid="4",container="c"}', values: 3+0x20}
      - {series: 'libplace_loaded{process="slow",pid="4",container="c"}', values: 1+0x20}
      - series: 'libplace_finding{process="slow",pid="4",container="c",finding="needs-more-cpu"}'
        values: 1+0x20
      - {series: 'node_textfile_mtime_seconds{file="/a/libplace.prom"}', values: 0+60x10 600+0x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: EngineThrottled}
      - eval_time: 20m
        alertname: EngineThrottled
        exp_alerts:
          - exp_labels: {severity: warning, process: slow, pid: "1"}
            exp_annotations: {summary: A CPU quota holds slow back; run placectl doctor 1}
      - eval_time: 20m
        alertname: EngineWaitsForCpus
        exp_alerts:
          - exp_labels: {severity: warning, process: slow, pid: "1"}
            exp_annotations: {summary: Threads of slow wait for a CPU; run placectl doctor 1}
      - eval_time: 20m
        alertname: LibplaceNotWorking
        exp_alerts:
          - exp_labels: {severity: info, process: slow, pid: "1"}
            exp_annotations: {summary: libplace is off or silent in slow; run placectl status 1}
      - eval_time: 20m
        alertname: EngineNeedsMoreCpu
        exp_alerts:
          - exp_labels: {severity: info, process: slow, container: c}
            exp_annotations:
              summary: The threads of slow are right, but its requests need more CPUs
      - {eval_time: 12m, alertname: LibplaceMetricsStale}
      - eval_time: 20m
        alertname: LibplaceMetricsStale
        exp_alerts:
          - exp_labels: {severity: warning, file: /a/libplace.prom}
            exp_annotations: {summary: placectl metrics has not written its file for five minutes}
    promql_expr_test:
      - expr: '{__name__=~"process:.*", process="slow", container=""}'
        eval_time: 20m
        exp_samples:
          - {labels: 'process:libplace_cpu_seconds:rate5m{process="slow"}', value: 1}
          - {labels: 'process:libplace_throttled_seconds:rate5m{process="slow"}', value: 0.5}
          - {labels: 'process:libplace_waiting_threads:avg5m{process="slow"}', value: 2}
          - {labels: 'process:libplace_loaded:ratio{process="slow"}', value: 1}
          - {labels: 'process:libplace_arm{process="slow",libplace="1"}', value: 1}
  # A rollout: the finding changes after 15 minutes, while the throttling goes on.
  - interval: 1m
    input_series:
      - {series: 'libplace_cpu_seconds_total{pid="1"}', values: 0+60x35}
      - {series: 'libplace_throttled_seconds_total{pid="1"}', values: 0+30x35}
      - {series: 'libplace_loaded{pid="1"}', values: 1+0x35}
      - {series: 'libplace_finding{pid="1",finding="throttled"}', values: 1+0x15 stale}
      - {series: 'libplace_finding{pid="1",finding="needs-more-cpu"}', values: _x16 1+0x20}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="EngineThrottled",alertstate="firing",severity="warning",pid="1"}'
            value: 1
      - expr: ALERTS{alertstate="firing"}
        eval_time: 35m
        exp_samples:
          - labels: 'ALERTS{alertname="EngineNeedsMoreCpu",alertstate="firing",severity="info"}'
            value: 1
  # The canary of docs/kubernetes.md, with one replica that has the library and two that do not.
  - interval: 1m
    input_series:
      - {series: 'libplace_cpu_seconds_total{process="gunicorn",pod_uid="a"}', values: 0+60x10}
      - {series: 'libplace_cpu_seconds_total{process="gunicorn",pod_uid="b"}', values: 0+120x10}
      - {series: 'libplace_cpu_seconds_total{process="gunicorn",pod_uid="c"}', values: 0+240x10}
      - {series: 'libplace_loaded{process="gunicorn",pod_uid="a"}', values: 1+0x10}
      - {series: 'libplace_loaded{process="gunicorn",pod_uid="b"}', values: 0+0x10}
      - {series: 'libplace_loaded{process="gunicorn",pod_uid="c"}', values: 0+0x10}
    promql_expr_test:
      - expr: >-
          avg by (libplace) (process:libplace_cpu_seconds:rate5m{process="gunicorn"}
          * on (instance, pod_uid, container, process) group_left (libplace) process:libplace_arm)
        eval_time: 10m
        exp_samples:
          - {labels: '{libplace="1"}', value: 1}
          - {labels: '{libplace="0"}', value: 3}
