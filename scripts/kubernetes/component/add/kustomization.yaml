# Adds the library to the workloads that ../inspect has not marked.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
# Replacements reach every container, which patches cannot. No item has a field "new", so
# each one appends.
replacements:
  - source: {name: libplace-delivery, fieldPath: "spec.volumes.0"}
    targets:
      - select: &workloads {annotationSelector: "libplace.os,!libplace/left-alone"}
        fieldPaths: ["spec.template.spec.volumes.[new=item]"]
        options: {create: true}
  - source: {name: libplace-delivery, fieldPath: "spec.containers.0.envFrom.0"}
    targets:
      - select: *workloads
        fieldPaths: ["spec.template.spec.containers.*.envFrom.[new=item]"]
        options: {create: true}
  - source: {name: libplace-delivery, fieldPath: "spec.containers.0.volumeMounts.0"}
    targets:
      - select: *workloads
        fieldPaths: ["spec.template.spec.containers.*.volumeMounts.[new=item]"]
        options: {create: true}

  - source: {name: libplace-delivery, fieldPath: "spec.initContainers.0"}
    targets:
      - select: *workloads
        fieldPaths: ["spec.template.spec.initContainers.[new=item]"]
        options: {create: true}
  - source: {name: libplace-delivery, fieldPath: "spec.initContainers.1.resources"}
    targets:
      - select: *workloads
        reject:
          - annotationSelector: libplace.cpu-request=null,libplace.memory-request=null,libplace.cpu-limit=null,libplace.memory-limit=null
        fieldPaths: ["spec.template.spec.initContainers.[name=^libplace$].resources"]
        options: {create: true}
  - source: {name: libplace-delivery, fieldPath: "spec.initContainers.1.securityContext.runAsUser"}
    targets:
      - select: *workloads
        reject: [{annotationSelector: libplace.user!=0}]
        fieldPaths: ["spec.template.spec.initContainers.[name=^libplace$].securityContext.runAsUser"]
        options: {create: true}
  - source: {name: libplace-delivery, fieldPath: "spec.initContainers.1.securityContext.seccompProfile"}
    targets:
      - select: *workloads
        reject: [{annotationSelector: libplace.seccomp=null}]
        fieldPaths: ["spec.template.spec.initContainers.[name=^libplace$].securityContext.seccompProfile"]
        options: {create: true}
