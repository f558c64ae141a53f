# Pods in a namespace labelled libplace=enabled get the library.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - policy.yaml
components:
  - ../delivery
replacements:
  - source: {name: libplace-delivery, fieldPath: spec.initContainers.0.image}
    targets:
      - select: {kind: MutatingAdmissionPolicy}
        fieldPaths: ["spec.variables.[name=image].expression"]
        options: {delimiter: "'", index: 1}
