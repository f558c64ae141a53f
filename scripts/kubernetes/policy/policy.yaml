# The library comes through /etc/ld.so.preload: that adds to an image's LD_PRELOAD, which admission
# cannot see, and musl does not read it. Admission sees neither envFrom nor an image's ENV, so it sets
# only the default, over which their settings win.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: libplace
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector:
      matchLabels: {libplace: enabled}
    objectSelector:
      matchExpressions:
        - {key: libplace, operator: NotIn, values: [disabled]}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: is-linux
      expression: object.spec.?os.?name.orValue('linux') == 'linux'
    - name: is-no-mirror-of-a-static-pod
      expression: "!('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))"
    - name: does-not-use-the-name-yet
      expression: >-
        !object.spec.?volumes.orValue([]).exists(v, v.name == 'libplace') &&
        !object.spec.?initContainers.orValue([]).exists(c, c.name == 'libplace') &&
        !object.spec.containers.exists(c, c.name == 'libplace')
  variables:
    - name: image
      expression: "'libplace'"
    # A mount of the container's own would collide with ours, or leave no place for it.
    - name: indexes
      expression: >-
        object.spec.containers.transformList(i, c,
          !c.?volumeMounts.orValue([]).exists(m,
            m.mountPath.matches('^/*(etc/*|etc/+ld[.]so[.]preload|libplace(/.*)?)$')), i)
    # With the first container's resources, the init container changes neither what the pod needs nor
    # its QoS class, and passes the same quotas and limit ranges.
    - name: resources
      expression: >-
        dyn(object.spec.containers[0].resources).transformMap(kind, amounts, kind != 'claims',
          amounts.transformMap(name, amount, name in ['cpu', 'memory', 'ephemeral-storage'], amount))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.volumes) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes', value: []}]) +
          (has(object.spec.initContainers) ? [] :
            [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}]) +
          [
            JSONPatch{op: 'add', path: '/spec/volumes/-', value: {
              'name': dyn('libplace'), 'emptyDir': dyn({'medium': 'Memory'})}},
            JSONPatch{op: 'add', path: '/spec/initContainers/-', value: {
              'name': dyn('libplace'),
              'image': dyn(variables.image),
              'imagePullPolicy': dyn('IfNotPresent'),
              'command': dyn(['/deliver', '/libplace', '/mnt']),
              'volumeMounts': dyn([{'name': 'libplace', 'mountPath': '/mnt'}]),
              'resources': dyn(variables.resources),
              'securityContext': dyn({
                'runAsNonRoot': dyn(true),
                'runAsUser': dyn(65532),
                'allowPrivilegeEscalation': dyn(false),
                'readOnlyRootFilesystem': dyn(true),
                'capabilities': dyn({'drop': ['ALL']}),
                'seccompProfile': dyn({'type': 'RuntimeDefault'})})}}
          ] +
          variables.indexes.map(i, JSONPatch{
            op: 'add', path: '/spec/containers/%d/volumeMounts'.format([i]),
            value: dyn(object.spec.containers[i].?volumeMounts.orValue([])) + [
              {'name': dyn('libplace'), 'mountPath': dyn('/libplace'), 'readOnly': dyn(true)},
              {'name': dyn('libplace'), 'mountPath': dyn('/etc/ld.so.preload'),
               'subPath': dyn('ld.so.preload'), 'readOnly': dyn(true)}]}) +
          variables.indexes.filter(i,
            !object.spec.containers[i].?env.orValue([]).exists(e, e.name == 'PLACE_DEFAULT')
          ).map(i, JSONPatch{
            op: 'add', path: '/spec/containers/%d/env'.format([i]),
            value: dyn(object.spec.containers[i].?env.orValue([])) +
              [{'name': 'PLACE_DEFAULT', 'value': 'auto'}]})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: libplace
spec:
  policyName: libplace
