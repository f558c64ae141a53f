# What the policy, the component and the DaemonSet share.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - pod.yaml
images:
  - name: libplace
    newName: localhost/libplace # where you have pushed the image
    newTag: latest
