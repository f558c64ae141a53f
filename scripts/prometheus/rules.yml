# Rules for the metrics of `placectl metrics`. Add this file to Prometheus's rule_files.
groups:
  # For a before-and-after graph: plot the first three against the fourth, which steps from 0 to 1
  # where libplace was added. They are per process name, so they carry over a restart.
  - name: libplace-before-and-after
    rules:
      - record: process:libplace_cpu_seconds:rate5m
        expr: sum by (process) (rate(libplace_cpu_seconds_total[5m]))
      # The workers of one container report the same counter.
      - record: process:libplace_throttled_seconds:rate5m
        expr: >-
          sum by (process) (max by (instance, process, container)
          (rate(libplace_throttled_seconds_total[5m])))
      - record: process:libplace_waiting_threads:avg5m
        expr: sum by (process) (avg_over_time(libplace_waiting_threads[5m]))
      - record: process:libplace_loaded:ratio
        expr: avg by (process) (libplace_loaded)

  - name: libplace-alerts
    rules:
      - alert: EngineThrottled
        expr: >-
          rate(libplace_throttled_seconds_total[5m]) > 0.25 * rate(libplace_cpu_seconds_total[5m])
          and rate(libplace_cpu_seconds_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A CPU quota holds {{ $labels.process }} back; run placectl doctor {{ $labels.pid }}"
      - alert: EngineWaitsForCpus
        expr: avg_over_time(libplace_waiting_threads[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Threads of {{ $labels.process }} wait for a CPU; run placectl doctor {{ $labels.pid }}"
      - alert: LibplaceNotWorking
        expr: libplace_loaded == 1 and libplace_enabled == 0 and libplace_busy_threads > 1
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "libplace is off or silent in {{ $labels.process }}; run placectl status {{ $labels.pid }}"
      - alert: LibplaceMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?libplace\\.prom"} > 300
        labels: {severity: warning}
        annotations:
          summary: placectl metrics has not written its file for five minutes
