# Rules for the metrics of `placectl metrics`. Add this file to Prometheus's rule_files.
groups:
  # For a before-and-after graph, or a canary: plot the first three against the fourth, which is 1
  # where libplace was added. There is a series for each container and process name, so two services
  # that both run gunicorn stay apart, and a worker that restarts stays in its series.
  - name: libplace-before-and-after
    rules:
      - record: process:libplace_cpu_seconds:rate5m
        expr: sum by (instance, pod_uid, container, process) (rate(libplace_cpu_seconds_total[5m]))
      # The workers of one container report the same counter.
      - record: process:libplace_throttled_seconds:rate5m
        expr: >-
          max by (instance, pod_uid, container, process) (rate(libplace_throttled_seconds_total[5m]))
      - record: process:libplace_waiting_threads:avg5m
        expr: >-
          sum by (instance, pod_uid, container, process) (avg_over_time(libplace_waiting_threads[5m]))
      - record: process:libplace_loaded:ratio
        expr: avg by (instance, pod_uid, container, process) (libplace_loaded)
      # Always 1, with the label libplace="0" or "1". docs/kubernetes.md joins it with the others.
      - record: process:libplace_arm
        expr: >-
          count_values by (instance, pod_uid, container, process)
          ("libplace", ceil(process:libplace_loaded:ratio))

  # A busy engine goes on waiting for CPUs after its threads have been put right. So the first two
  # alerts hold only while doctor mostly finds something to fix, and the third takes over after that.
  - name: libplace-alerts
    rules:
      - record: engine:libplace_needs_more_cpu:ratio5m
        expr: >-
          sum without (finding) (count_over_time(libplace_finding{finding="needs-more-cpu"}[5m]))
          / count_over_time(libplace_loaded[5m])
      - record: engine:libplace_fixable:ratio5m
        expr: >-
          sum without (finding) (count_over_time(libplace_finding{finding!="needs-more-cpu"}[5m]))
          / count_over_time(libplace_loaded[5m])
      - alert: EngineThrottled
        expr: >-
          rate(libplace_throttled_seconds_total[5m]) > 0.25 * rate(libplace_cpu_seconds_total[5m])
          and rate(libplace_cpu_seconds_total[5m]) > 0.1
          and engine:libplace_fixable:ratio5m > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A CPU quota holds {{ $labels.process }} back; run placectl doctor {{ $labels.pid }}"
      - alert: EngineWaitsForCpus
        expr: >-
          avg_over_time(libplace_waiting_threads[5m]) > 0.5 and engine:libplace_fixable:ratio5m > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Threads of {{ $labels.process }} wait for a CPU; run placectl doctor {{ $labels.pid }}"
      - alert: EngineNeedsMoreCpu
        expr: >-
          max by (instance, pod_uid, container, process) (engine:libplace_needs_more_cpu:ratio5m) > 0.5
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "The threads of {{ $labels.process }} are right, but its requests need more CPUs"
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
