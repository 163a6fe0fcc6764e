{{- $components := list "watcher" }}
{{- if .Values.webhook.enabled }}
{{- $components = append $components "webhook" }}
{{- end }}
{{- range $name := $components }}
{{- $component := list $ $name }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "candor.metadata" $component | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "candor.clusterName" $component }}
  labels: {{- include "candor.selector" $component | nindent 4 }}
rules:
{{- if eq $name "watcher" }}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
{{- else }}
  - {apiGroups: [""], resources: [limitranges], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "candor.clusterName" $component }}
  labels: {{- include "candor.selector" $component | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "candor.clusterName" $component }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "candor.name" $component }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}

{{- /* RBAC cannot tell a pull secret from another, so the webhook has this right only where it is given. */}}
{{- $webhook := list . "webhook" }}
{{- range $namespace := ternary .Values.webhook.pullSecretNamespaces list (has "webhook" $components) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "candor.clusterName" $webhook }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "candor.selector" $webhook | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "candor.clusterName" $webhook }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "candor.selector" $webhook | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "candor.clusterName" $webhook }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "candor.name" $webhook }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
