# The policy, for Kubernetes 1.36 or later. docs/kubernetes.md tells of the other folders.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - policy
