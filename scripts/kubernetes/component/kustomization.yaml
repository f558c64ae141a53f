# For clusters without the policy: gives the library to the Deployments, StatefulSets and DaemonSets
# of the kustomization that names this component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../delivery
# A container's own env wins over envFrom.
configMapGenerator:
  - name: libplace
    literals: [PLACE_DEFAULT=auto]
# Replacements reach every container, which patches cannot. No item has a field "new", so
# each one appends.
replacements:
  - source: {name: libplace-delivery, fieldPath: "spec.volumes.0"}
    targets:
      - select: &workloads {group: apps}
        reject: &opted-out [{labelSelector: libplace=disabled}]
        fieldPaths: ["spec.template.spec.volumes.[new=item]"]
        options: {create: true}
  - source: {name: libplace-delivery, fieldPath: "spec.initContainers.0"}
    targets:
      - select: *workloads
        reject: *opted-out
        fieldPaths: ["spec.template.spec.initContainers.[new=item]"]
        options: {create: true}
  - source: {name: libplace-delivery, fieldPath: "spec.containers.0.envFrom.0"}
    targets:
      - select: *workloads
        reject: *opted-out
        fieldPaths: ["spec.template.spec.containers.*.envFrom.[new=item]"]
        options: {create: true}
  - source: {name: libplace-delivery, fieldPath: "spec.containers.0.volumeMounts.0"}
    targets:
      - select: *workloads
        reject: *opted-out
        fieldPaths: ["spec.template.spec.containers.*.volumeMounts.[new=item]"]
        options: {create: true}
  - source: {name: libplace-delivery, fieldPath: "spec.containers.0.volumeMounts.1"}
    targets:
      - select: *workloads
        reject: *opted-out
        fieldPaths: ["spec.template.spec.containers.*.volumeMounts.[new=item]"]
        options: {create: true}
