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
    # The rows whose label the pod has. A row that lacks a key matches nothing, and does not disable the others.
    - name: rows
      expression: |
        variables.table.filter(row, has(row.label) && has(row.container) &&
          object.metadata.?labels.orValue({}).exists(key, value, row.label == key || row.label == key + '=' + value))

    # Each container that one of those rows names: its place in the pod, the first such row,
    # and the paths of its own volumes, each with one slash at its end.
    - name: named
      expression: |
        object.spec.containers.transformList(i, c, variables.rows.exists(row, row.container == c.name), {
          'path': dyn('/spec/containers/' + string(i)),
          'container': dyn(c),
          'row': dyn(variables.rows.filter(row, row.container == c.name)[0]),
          'volumes': dyn((c.?volumeMounts.orValue([]).map(m, m.mountPath) + c.?volumeDevices.orValue([]).map(d, d.devicePath))
            .map(path, string(path).endsWith('/') ? string(path) : string(path) + '/'))
        })

    # Of those, the ones that do not run candor yet, and have no volume at or above where it goes.
    # A mount inside a volume that is read-only would keep the container from starting.
    - name: targets
      expression: |
        variables.named.filter(t,
          !('/' + t.container.?command[?0].orValue('')).endsWith('/candor') &&
          !t.volumes.exists(v, '/usr/bin/candor/'.startsWith(v) || (t.row.?replace.orValue('') + '/').startsWith(v)))

    # candor does not start if its port is in use, so it gets one only where that is free, and no earlier row took it.
    - name: listeners
      expression: |
        variables.targets.filter(t, has(t.row.port) && int(t.row.port) > 0 && int(t.row.port) < 65536 &&
          !object.spec.?hostNetwork.orValue(false) &&
          !t.container.?env.orValue([]).exists(e, e.name == 'CANDOR_LISTEN') &&
          variables.targets.filter(other, other.row.?port.orValue('') == t.row.port)[0].path == t.path &&
          !(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c,
            c.?ports.orValue([]).exists(p, string(p.containerPort) == t.row.port || p.?name.orValue('').startsWith('candor'))))

    # Each httpGet liveness probe that candor can repeat: one with no host or headers of its own.
    # Its port is a number, or the name of one, which is 0 here if the container does not declare it.
    - name: probes
      expression: |
        variables.targets.filter(t, t.container.?livenessProbe.?httpGet.hasValue())
          .map(t, {'container': dyn(t.container), 'get': dyn(t.container.livenessProbe.httpGet)})
          .map(probe, !has(probe.get.host) && !has(probe.get.httpHeaders), {
            'name': probe.container.name,
            'scheme': probe.get.scheme,
            'port': type(probe.get.port) == int ? probe.get.port :
              probe.container.?ports.orValue([]).filter(p, p.?name.orValue('') == probe.get.port)[?0].?containerPort.orValue(0),
            'path': probe.get.path
          })

    # By container name, the URL of that probe.
    - name: livenessURLs
      expression: |
        variables.probes.transformMapEntry(i, probe, probe.port != 0, {
          string(probe.name): probe.scheme.lowerAscii() + '://localhost:' + string(probe.port) + (probe.path.startsWith('/') ? '' : '/') + string(probe.path)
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

    # The binary, and a directory for the history unless a volume of the container's is there or above it.
    - name: mountEdits
      expression: |
        variables.targets.map(t, {'path': dyn(t.path + '/volumeMounts'), 'value': dyn(
          t.container.?volumeMounts.orValue([]) +
          ([dyn('/usr/bin/candor')] + (has(t.row.replace) ? [t.row.replace] : [])).map(file,
            {'name': dyn('candor'), 'mountPath': file, 'subPath': dyn('candor'), 'readOnly': dyn(true)}) +
          (t.volumes.exists(v, '/var/lib/candor/'.startsWith(v)) ? [] :
            [{'name': dyn('candor'), 'mountPath': dyn('/var/lib/candor'), 'subPath': dyn('state-' + t.container.name)}])
        )})

    # The row's settings, the port, and the path of a termination message that is not the usual one. The container's own win.
    - name: settingEdits
      expression: |
        variables.targets.map(t, {'path': dyn(t.path + '/env'), 'value': dyn(
          t.container.?env.orValue([]) + (
            t.row.filter(key, key.startsWith('CANDOR_') && (t.row[key] != 'LIVENESS_URL' || t.container.name in variables.livenessURLs))
              .map(key, {'name': key, 'value': t.row[key] == 'LIVENESS_URL' ? variables.livenessURLs[t.container.name] : t.row[key]}) +
            variables.listeners.map(l, l.path == t.path, {'name': 'CANDOR_LISTEN', 'value': ':' + string(l.row.port)}) +
            [t.container.terminationMessagePath].map(file, file != '/dev/termination-log', {'name': 'CANDOR_TERMINATION_LOG', 'value': string(file)})
          ).filter(setting, !t.container.?env.orValue([]).exists(e, e.name == setting.name))
        )})

    # A port's name is unique in its pod, so only 9770 is plain "candor".
    - name: portEdits
      expression: |
        variables.listeners.map(t, {'path': dyn(t.path + '/ports'), 'value': dyn(
          t.container.?ports.orValue([]) +
          [{'name': dyn(t.row.port == '9770' ? 'candor' : 'candor-' + t.row.port), 'containerPort': dyn(int(t.row.port))}]
        )})

    # A command hides both the ENTRYPOINT and the CMD of the image, so a container that relied on them gets them from its row.
    - name: commandEdits
      expression: |
        variables.targets.filter(t, has(t.row.wrap)).map(t, {'path': dyn(t.path + '/command'), 'value': dyn(
          ['/usr/bin/candor', '--'] + t.container.?command.orValue(
            (t.row.wrap + ' ' + (has(t.container.args) ? '' : t.row.?cmd.orValue(''))).split(' ').filter(word, word != ''))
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
