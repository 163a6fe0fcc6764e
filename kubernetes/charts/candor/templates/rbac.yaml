apiVersion: v1
kind: ServiceAccount
metadata: {{- include "candor.metadata" (list . dict) | nindent 2 }}
---
# These two belong to no namespace, so their name has the release's.
{{- $name := printf "%s:%s" .Release.Namespace (include "candor.watcher" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
  labels: {{- include "candor.watcherSelector" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name | quote }}
  labels: {{- include "candor.watcherSelector" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "candor.watcher" . }}, namespace: {{ .Release.Namespace | quote }}}
