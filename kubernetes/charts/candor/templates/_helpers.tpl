{{/* The name of the watcher and of all that belongs to it. Helm keeps a release's name short enough for this. */}}
{{- define "candor.watcher" -}}
{{ .Release.Name }}-watcher
{{- end }}

{{- define "candor.watcherSelector" -}}
app.kubernetes.io/name: candor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: watcher
{{- end }}

{{/* The metadata of a namespaced object. It takes a list: the root context, and more labels. */}}
{{- define "candor.metadata" -}}
{{- $root := first . -}}
name: {{ include "candor.watcher" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- merge (include "candor.watcherSelector" $root | fromYaml) (last . | default dict) | toYaml | nindent 2 }}
{{- end }}
