# For clusters without the policy: gives the library to the Deployments, StatefulSets and DaemonSets
# of the kustomization that names this component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../delivery
  - inspect
  - add
# A container's own env wins over envFrom.
configMapGenerator:
  - name: libplace
    literals: [LD_AUDIT=/libplace/start.so, PLACE_DEFAULT=auto]
# The annotations that inspect made for add are taken away again.
patches:
  - target: {annotationSelector: libplace.os}
    patch: |-
      - {op: remove, path: /metadata/annotations/libplace.os}
      - {op: remove, path: /metadata/annotations/libplace.node-os}
      - {op: remove, path: /metadata/annotations/libplace.beta-os}
      - {op: remove, path: /metadata/annotations/libplace.build}
      - {op: remove, path: /metadata/annotations/libplace.arch}
      - {op: remove, path: /metadata/annotations/libplace.class}
      - {op: remove, path: /metadata/annotations/libplace.affinity}
      - {op: remove, path: /metadata/annotations/libplace.user}
      - {op: remove, path: /metadata/annotations/libplace.seccomp}
      - {op: remove, path: /metadata/annotations/libplace.cpu-request}
      - {op: remove, path: /metadata/annotations/libplace.memory-request}
      - {op: remove, path: /metadata/annotations/libplace.cpu-limit}
      - {op: remove, path: /metadata/annotations/libplace.memory-limit}
