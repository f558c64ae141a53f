# For promtool test rules. Processes 1 and 2 are slowed workers of one container; 3 is healthy.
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
      - {eval_time: 12m, alertname: LibplaceMetricsStale}
      - eval_time: 20m
        alertname: LibplaceMetricsStale
        exp_alerts:
          - exp_labels: {severity: warning, file: /a/libplace.prom}
            exp_annotations: {summary: placectl metrics has not written its file for five minutes}
    promql_expr_test:
      - expr: '{__name__=~"process:.*", process="slow"}'
        eval_time: 20m
        exp_samples:
          - {labels: 'process:libplace_cpu_seconds:rate5m{process="slow"}', value: 1}
          - {labels: 'process:libplace_throttled_seconds:rate5m{process="slow"}', value: 0.5}
          - {labels: 'process:libplace_waiting_threads:avg5m{process="slow"}', value: 2}
          - {labels: 'process:libplace_loaded:ratio{process="slow"}', value: 1}
