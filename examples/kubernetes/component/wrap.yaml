- {op: add, path: /spec/template/spec/containers/0/command/0, value: /opt/candor/candor}
- {op: add, path: /spec/template/spec/containers/0/command/1, value: "--"}
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: candor-bin, mountPath: /opt/candor, readOnly: true}
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: candor-state, mountPath: /var/lib/candor}
# With the resources of the container that it serves, the init container changes neither the pod's QoS class nor its total request.
- {op: copy, from: /spec/template/spec/containers/0/resources, path: /spec/template/spec/initContainers/0/resources}
