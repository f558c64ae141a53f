# What a pod gets. It is never applied: the component copies from it, and policy.yaml says the same.
apiVersion: v1
kind: Pod
metadata:
  name: libplace-delivery
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  volumes:
    - name: libplace
      emptyDir: {medium: Memory}
  initContainers:
    - name: libplace
      image: libplace
      imagePullPolicy: IfNotPresent
      command: [/deliver, /libplace, /mnt]
      volumeMounts:
        - {name: libplace, mountPath: /mnt}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
    # What that init container gets in some pods only. policy.yaml says why.
    - name: some
      resources:
        requests: {cpu: 100m, memory: 32Mi}
        limits: {cpu: 100m, memory: 32Mi}
      securityContext:
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
  containers:
    - name: each
      envFrom:
        - configMapRef: {name: libplace, optional: true}
      volumeMounts:
        - {name: libplace, mountPath: /libplace, readOnly: true}
