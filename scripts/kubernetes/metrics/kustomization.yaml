# Writes libplace.prom on every node, for node_exporter's textfile collector.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - daemonset.yaml
components:
  - ../delivery
