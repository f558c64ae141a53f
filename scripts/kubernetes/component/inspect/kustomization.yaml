# kustomize can choose workloads only by their labels and annotations. So this copies the fields that
# matter into annotations, where a missing field becomes "null", and marks the workloads to leave alone.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # A copy fails if the field's parent is missing, so the parents are filled in on a scratch copy.
  # The spec is put aside meanwhile, since a merge would fold list items that share a name.
  - target: {group: apps, labelSelector: libplace!=disabled}
    patch: |-
      - {op: copy, from: /spec/template/spec, path: /scratch}
      - {op: copy, from: /scratch/containers/0, path: /scratch/first}
      - {op: move, from: /spec, path: /aside}
  - target: {group: apps, labelSelector: libplace!=disabled}
    patch: |-
      kind: any
      metadata: {name: any}
      scratch:
        os: {_: _}
        nodeSelector: {_: _}
        securityContext: {_: _}
        affinity: {nodeAffinity: {_: _}}
        first:
          resources: {requests: {_: _}, limits: {_: _}}
          securityContext: {seccompProfile: {_: _}}
  - target: {group: apps, labelSelector: libplace!=disabled}
    patch: |-
      - {op: copy, from: /scratch/os/name, path: /metadata/annotations/libplace.os}
      - {op: copy, from: /scratch/nodeSelector/kubernetes.io~1os, path: /metadata/annotations/libplace.node-os}
      - {op: copy, from: /scratch/nodeSelector/beta.kubernetes.io~1os, path: /metadata/annotations/libplace.beta-os}
      - {op: copy, from: /scratch/nodeSelector/node.kubernetes.io~1windows-build, path: /metadata/annotations/libplace.build}
      - {op: copy, from: /scratch/nodeSelector/kubernetes.io~1arch, path: /metadata/annotations/libplace.arch}
      - {op: copy, from: /scratch/runtimeClassName, path: /metadata/annotations/libplace.class}
      - {op: copy, from: /scratch/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution, path: /metadata/annotations/libplace.affinity}
      - {op: copy, from: /scratch/securityContext/runAsUser, path: /metadata/annotations/libplace.user}
      - {op: copy, from: /scratch/first/securityContext/seccompProfile/type, path: /metadata/annotations/libplace.seccomp}
      - {op: copy, from: /scratch/first/resources/requests/cpu, path: /metadata/annotations/libplace.cpu-request}
      - {op: copy, from: /scratch/first/resources/requests/memory, path: /metadata/annotations/libplace.memory-request}
      - {op: copy, from: /scratch/first/resources/limits/cpu, path: /metadata/annotations/libplace.cpu-limit}
      - {op: copy, from: /scratch/first/resources/limits/memory, path: /metadata/annotations/libplace.memory-limit}
      - {op: remove, path: /scratch}
      - {op: move, from: /aside, path: /spec}

  # It can search neither a list of affinities nor the cluster's RuntimeClasses.
  - target: {annotationSelector: "libplace.os=null,libplace.node-os=null,libplace.affinity!=null"}
    patch: &unsure |-
      - op: add
        path: /metadata/annotations/libplace~1left-alone
        value: "its node affinity or RuntimeClass may choose Windows; add the nodeSelector kubernetes.io/os: linux"
  - target: {annotationSelector: "libplace.os=null,libplace.node-os=null,libplace.class notin (null,nvidia)"}
    patch: *unsure
  - target: {annotationSelector: libplace.os=windows}
    patch: &windows |-
      - {op: add, path: /metadata/annotations/libplace~1left-alone, value: the pod may run on Windows}
  - target: {annotationSelector: libplace.node-os=windows}
    patch: *windows
  - target: {annotationSelector: libplace.beta-os=windows}
    patch: *windows
  - target: {annotationSelector: "libplace.build,libplace.build!=null"}
    patch: *windows
  - target: {annotationSelector: "libplace.arch,libplace.arch notin (null,amd64,arm64)"}
    patch: |-
      - op: add
        path: /metadata/annotations/libplace~1left-alone
        value: the pod may run on a processor other than amd64 and arm64
