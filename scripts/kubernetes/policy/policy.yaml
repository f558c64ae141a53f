# The library comes through LD_AUDIT, which takes the place of no preload; scripts/container/start.c
# says how. Admission sees neither envFrom nor an image's ENV, so of libplace's settings it sets only
# the default, over which theirs win.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: libplace
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    namespaceSelector:
      matchLabels: {libplace: enabled}
    objectSelector:
      matchExpressions:
        - {key: libplace, operator: NotIn, values: [disabled]}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: is-no-mirror-of-a-static-pod
      expression: "!('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))"
  variables:
    - name: image
      expression: "'libplace'"
    # The index of our init container, in a list that is empty until the pod has it.
    - name: delivered
      expression: >-
        object.spec.?initContainers.orValue([]).transformList(i, c,
          c.name == 'libplace' && '/deliver' in c.?command.orValue([]), i)

    # What the pod requires of its node, as lists of expressions. The API server has already copied
    # the nodeSelector and the tolerations of a RuntimeClass into the pod.
    - name: required
      expression: >-
        [object.spec.?nodeSelector.orValue({}).transformList(key, value,
          dyn({'key': dyn(key), 'operator': dyn('In'), 'values': dyn([value])}))] +
        object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution
          .?nodeSelectorTerms.orValue([]).map(term, term.?matchExpressions.orValue([]).map(e, dyn(e)))
    - name: mayBeWindows
      expression: >-
        has(object.spec.os) ? object.spec.os.name != 'linux' :
        object.spec.?nodeSelector[?'kubernetes.io/os'].orValue('') != 'linux' && (
          variables.required.exists(term, term.exists(e,
            e.key.matches('^(beta[.])?kubernetes[.]io/os$') && (
              e.operator == 'In' && 'windows' in e.values ||
              e.operator == 'NotIn' && 'linux' in e.values) ||
            e.key == 'node.kubernetes.io/windows-build' && e.operator in ['In', 'Exists'])) ||
          object.spec.?runtimeClassName.orValue('').matches('windows|runhcs') ||
          object.spec.?tolerations.orValue([]).exists(t, t.?value.orValue('').lowerAscii() == 'windows'))
    - name: mayBeOtherProcessor
      expression: >-
        variables.required.exists(term, term.exists(e, e.key.matches('^(beta[.])?kubernetes[.]io/arch$') &&
          e.operator == 'In' && e.values.exists(name, !(name in ['amd64', 'arm64']))))
    - name: podObstacle
      expression: >-
        variables.mayBeWindows ? 'the pod may run on Windows' :
        variables.mayBeOtherProcessor ? 'the pod may run on a processor other than amd64 and arm64' :
        object.spec.?volumes.orValue([]).exists(v, v.name == 'libplace') ||
          object.spec.?initContainers.orValue([]).exists(c, c.name == 'libplace') ||
          object.spec.containers.exists(c, c.name == 'libplace') ?
          'the pod has a volume or container named libplace' : ''
    # For each container, why it cannot get the library, or ''.
    - name: obstacles
      expression: >-
        object.spec.containers.map(c,
          c.?volumeMounts.orValue([]).exists(m, m.mountPath.matches('^/*libplace(/.*)?$')) ?
            'container ' + c.name + ' has a mount of its own at /libplace' :
          c.?env.orValue([]).exists(e, e.name == 'LD_AUDIT') ?
            'container ' + c.name + ' sets LD_AUDIT' : '')
    - name: indexes
      expression: >-
        variables.obstacles.transformList(i, obstacle, obstacle == '' && variables.podObstacle == '', i)
    - name: reason
      expression: >-
        variables.podObstacle != '' ? variables.podObstacle :
          variables.obstacles.filter(obstacle, obstacle != '').join('; ')

    # The init container asks for little, and for no whole number of CPUs: the static CPU manager
    # would give it CPUs of its own, far from the GPU perhaps, and hold the pod to their NUMA node.
    # It has to ask for the minimum of the namespace's LimitRange, though.
    - name: minimum
      expression: >-
        (params == null ? [] : dyn(params).spec.limits.filter(l, l.type == 'Container' && has(l.min))
          .map(l, l.min))[?0].orValue({})
    - name: enough
      expression: >-
        {'cpu': '100m', 'memory': '32Mi'}.transformMap(name, amount,
          !(name in variables.minimum) || quantity(variables.minimum[name]).isLessThan(quantity(amount)) ?
            amount :
          name == 'cpu' && quantity(variables.minimum[name]).isInteger() ?
            '%d001m'.format([quantity(variables.minimum[name]).asInteger()]) :
            string(variables.minimum[name]))
    # It names the same requests and limits as the first container, and never more of them. So the pod
    # needs no more than before, keeps its QoS class, and passes the same quotas.
    - name: resources
      expression: >-
        dyn(object.spec.containers[0].resources).transformMap(kind, amounts, kind != 'claims',
          amounts.transformMap(name, amount, name in ['cpu', 'memory', 'ephemeral-storage'],
            name in variables.enough && quantity(variables.enough[name]).isLessThan(quantity(amount)) ?
              variables.enough[name] : string(amount)))
    # Where an init container that is already there asks for less, as pairs such as ['limits', 'cpu'].
    - name: shortfalls
      expression: >-
        [['requests', 'cpu'], ['requests', 'memory'], ['limits', 'cpu'], ['limits', 'memory']].filter(each,
          each[1] in variables.minimum && variables.resources[?each[0]][?each[1]].hasValue() &&
          dyn(object.spec.initContainers[variables.delivered[0]].resources)[?each[0]][?each[1]]
            .optMap(amount, quantity(amount).isLessThan(quantity(variables.resources[each[0]][each[1]])))
            .orValue(false))
    # OpenShift chooses the user itself, so we name one only where the pod's own is root. Its policy
    # for such pods refuses a seccomp profile, so we name that only where the first container does.
    - name: securityContext
      expression: >-
        {
          'runAsNonRoot': dyn(true),
          ?'runAsUser': object.spec.?securityContext.?runAsUser.orValue(1) == 0 ?
            optional.of(dyn(65532)) : optional.none(),
          'allowPrivilegeEscalation': dyn(false),
          'readOnlyRootFilesystem': dyn(true),
          'capabilities': dyn({'drop': ['ALL']}),
          ?'seccompProfile': object.spec.containers[0].?securityContext.?seccompProfile
            .optMap(own, dyn({'type': 'RuntimeDefault'}))
        }
  # The policy runs once with no LimitRange and once with each, in any order. A later run only raises
  # what the init container asks for.
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          size(variables.delivered) > 0 ? variables.shortfalls.map(each, JSONPatch{
            op: 'add', value: variables.resources[each[0]][each[1]],
            path: '/spec/initContainers/%d/resources/%s/%s'.format([variables.delivered[0], each[0], each[1]])}) :
          (variables.reason == '' ? [] :
            (has(object.metadata.annotations) ? [] :
              [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
            [JSONPatch{op: 'add', path: '/metadata/annotations/libplace~1left-alone', value: variables.reason}]) +
          (size(variables.indexes) == 0 ? [] :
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
                'securityContext': dyn(variables.securityContext)}}
            ] +
            variables.indexes.map(i, JSONPatch{
              op: 'add', path: '/spec/containers/%d/volumeMounts'.format([i]),
              value: dyn(object.spec.containers[i].?volumeMounts.orValue([])) +
                [{'name': dyn('libplace'), 'mountPath': dyn('/libplace'), 'readOnly': dyn(true)}]}) +
            variables.indexes.map(i, JSONPatch{
              op: 'add', path: '/spec/containers/%d/env'.format([i]),
              value: dyn(object.spec.containers[i].?env.orValue([])) +
                [{'name': 'LD_AUDIT', 'value': '/libplace/start.so'}, {'name': 'PLACE_DEFAULT', 'value': 'auto'}]
                  .filter(ours, !object.spec.containers[i].?env.orValue([]).exists(e, e.name == ours.name))}))
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: libplace
spec:
  policyName: libplace
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: libplace-limit-ranges
spec:
  policyName: libplace
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
