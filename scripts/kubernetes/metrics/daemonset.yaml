apiVersion: v1
kind: Namespace
metadata:
  name: libplace
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: libplace-metrics
  namespace: libplace
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: libplace-metrics}
  template:
    metadata:
      labels: {app.kubernetes.io/name: libplace-metrics}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {operator: Exists, effect: NoSchedule}
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: metrics
          image: libplace
          imagePullPolicy: IfNotPresent
          args: [metrics, --output, /textfile/libplace.prom, --interval, "15"]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            # Only a privileged container is in the node's cgroup namespace, and sees others' quotas.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: textfile, mountPath: /textfile}
      volumes:
        - name: textfile
          hostPath:
            path: /var/lib/node_exporter/textfile_collector # its --collector.textfile.directory
            type: DirectoryOrCreate
