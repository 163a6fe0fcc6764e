# How candor gets into a pod. Which pods, and with which settings, is in operators.yaml,
# which puts the variables `table` and `image` in front of those below.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: candor
spec:
  # After an error here the pod is admitted as it came. There is one mutation, so it is never half changed.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: is-linux
      expression: object.spec.?os.?name.orValue('linux') == 'linux'
    # A second volume or container of one name would make the pod invalid.
    - name: names-are-free
      expression: |
        !object.spec.?volumes.orValue([]).exists(v, v.name == 'candor') &&
        !(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c, c.name == 'install-candor')
  variables:
    # The rows whose label the pod has.
    - name: rows
      expression: |
        variables.table.filter(row, object.metadata.?labels.orValue({}).exists(key, value, row.label == key || row.label == key + '=' + value))

    # Each container that one of those rows names, with its place in the pod and the first such row.
    - name: named
      expression: |
        object.spec.containers.transformList(i, c, variables.rows.exists(row, row.container == c.name), {
          'path': dyn('/spec/containers/' + string(i)),
          'container': dyn(c),
          'row': dyn(variables.rows.filter(row, row.container == c.name)[0])
        })

    # Of those, the ones that do not run candor yet, and have nothing mounted where it goes.
    - name: targets
      expression: |
        variables.named.filter(t,
          !t.container.?command[?0].orValue('').endsWith('candor') &&
          !t.container.?volumeMounts.orValue([]).exists(m, m.mountPath in [dyn('/usr/bin/candor'), t.row.?replace.orValue('')]))

    # candor does not start if its port is in use, so it gets one only where that is free.
    - name: listeners
      expression: |
        variables.targets.filter(t, has(t.row.port) && !object.spec.?hostNetwork.orValue(false) &&
          !t.container.?env.orValue([]).exists(e, e.name == 'CANDOR_LISTEN') &&
          !(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c,
            c.?ports.orValue([]).exists(p, string(p.containerPort) == t.row.port || p.?name.orValue('').startsWith('candor'))))

    # By container name, the URL of its liveness probe, whose port is a number or the name of one.
    - name: livenessURLs
      expression: |
        object.spec.containers.transformMapEntry(i, c, c.?livenessProbe.?httpGet.hasValue(), {
          c.name: c.livenessProbe.httpGet.scheme.lowerAscii() + '://localhost:' +
            string(c.?ports.orValue([]).filter(p, p.?name.orValue('') == c.livenessProbe.httpGet.port)[?0].?containerPort.orValue(c.livenessProbe.httpGet.port)) +
            (c.livenessProbe.httpGet.path.startsWith('/') ? '' : '/') + string(c.livenessProbe.httpGet.path)
        })

    # The init container takes the resources and the user of a container that it serves. That keeps the pod's QoS class
    # and its total request, and passes whichever quota, limit range or rule for users that container passes.
    - name: user
      expression: |
        variables.targets[0].container.?securityContext.?runAsUser.or(object.spec.?securityContext.?runAsUser).orValue(65534)
    - name: installer
      expression: |
        {
          'name': dyn('install-candor'),
          'image': dyn(variables.image),
          'command': dyn(['/candor', 'install', '/opt/candor/candor']),
          'volumeMounts': dyn([{'name': 'candor', 'mountPath': '/opt/candor'}]),
          'resources': dyn(variables.targets[0].container.?resources.orValue({})),
          'securityContext': dyn({
            'runAsUser': dyn(variables.user),
            'runAsNonRoot': dyn(variables.user != 0),
            'allowPrivilegeEscalation': dyn(false),
            'readOnlyRootFilesystem': dyn(true),
            'capabilities': dyn({'drop': ['ALL']}),
            'seccompProfile': dyn({'type': 'RuntimeDefault'})
          })
        }

    # The rest are edits: a path and its new value. Each writes a whole list, old items first, since the list may not exist yet.
    - name: podEdits
      expression: |
        [
          {'path': dyn('/metadata/labels/candor-injected'), 'value': dyn('true')},
          {'path': dyn('/spec/initContainers'), 'value': dyn(object.spec.?initContainers.orValue([]) + [variables.installer])},
          {'path': dyn('/spec/volumes'), 'value': dyn(object.spec.?volumes.orValue([]) + [{'name': dyn('candor'), 'emptyDir': dyn({})}])}
        ]

    # The binary, and a directory for the history unless the container has a volume there.
    - name: mountEdits
      expression: |
        variables.targets.map(t, {'path': dyn(t.path + '/volumeMounts'), 'value': dyn(
          t.container.?volumeMounts.orValue([]) +
          ([dyn('/usr/bin/candor')] + (has(t.row.replace) ? [t.row.replace] : [])).map(file,
            {'name': dyn('candor'), 'mountPath': file, 'subPath': dyn('candor'), 'readOnly': dyn(true)}) +
          (t.container.?volumeMounts.orValue([]).exists(m, m.mountPath == '/var/lib/candor') ? [] :
            [{'name': dyn('candor'), 'mountPath': dyn('/var/lib/candor'), 'subPath': dyn('state-' + t.container.name)}])
        )})

    - name: settingEdits
      expression: |
        variables.targets.map(t, {'path': dyn(t.path + '/env'), 'value': dyn(
          t.container.?env.orValue([]) +
          t.row.filter(key, key.startsWith('CANDOR_') &&
              !t.container.?env.orValue([]).exists(e, e.name == key) &&
              (t.row[key] != 'LIVENESS_URL' || t.container.name in variables.livenessURLs))
            .map(key, {'name': key, 'value': t.row[key] == 'LIVENESS_URL' ? variables.livenessURLs[t.container.name] : t.row[key]}) +
          variables.listeners.filter(l, l.path == t.path).map(l, {'name': 'CANDOR_LISTEN', 'value': ':' + string(l.row.port)})
        )})

    # A port's name is unique in its pod, so only 9770 is plain "candor".
    - name: portEdits
      expression: |
        variables.listeners.map(t, {'path': dyn(t.path + '/ports'), 'value': dyn(
          t.container.?ports.orValue([]) +
          [{'name': dyn(t.row.port == '9770' ? 'candor' : 'candor-' + t.row.port), 'containerPort': dyn(int(t.row.port))}]
        )})

    - name: commandEdits
      expression: |
        variables.targets.filter(t, has(t.row.wrap)).map(t, {'path': dyn(t.path + '/command'), 'value': dyn(
          ['/usr/bin/candor', '--'] + t.container.?command.orValue([t.row.wrap])
        )})
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          size(variables.targets) == 0 ? [] :
            (variables.podEdits + variables.mountEdits + variables.settingEdits + variables.portEdits + variables.commandEdits)
              .map(edit, JSONPatch{op: 'add', path: edit.path, value: edit.value})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: candor
spec:
  policyName: candor
  matchResources:
    namespaceSelector:
      matchLabels: {candor: enabled}
    objectSelector:
      matchExpressions:
        - {key: candor, operator: NotIn, values: [disabled]}
