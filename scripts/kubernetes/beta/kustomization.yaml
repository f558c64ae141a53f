# The policy for Kubernetes 1.34 and 1.35, where its API is beta and has to be switched on.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../policy
patches:
  - target: {group: admissionregistration.k8s.io}
    patch: '[{"op": "replace", "path": "/apiVersion", "value": "admissionregistration.k8s.io/v1beta1"}]'
