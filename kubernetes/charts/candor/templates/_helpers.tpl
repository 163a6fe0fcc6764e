{{/* Each of these takes a list: the root context, and the component, which is "watcher" or "webhook". */}}

{{/* The name of a component and of all that belongs to it. Helm keeps a release's name short enough for this. */}}
{{- define "candor.name" -}}
{{ (first .).Release.Name }}-{{ index . 1 }}
{{- end }}

{{/* The name of an object that belongs to no namespace, or to another than the release's. */}}
{{- define "candor.clusterName" -}}
{{ printf "%s:%s" (first .).Release.Namespace (include "candor.name" .) | quote }}
{{- end }}

{{- define "candor.selector" -}}
app.kubernetes.io/name: candor
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* The metadata of an object in the release's namespace. A third item in the list has more labels. */}}
{{- define "candor.metadata" -}}
name: {{ include "candor.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- merge (include "candor.selector" . | fromYaml) (rest . | rest | first | default dict) | toYaml | nindent 2 }}
{{- end }}

{{- define "candor.image" -}}
{{ (first .).Values.image.repository }}:{{ (first .).Values.image.tag | default (first .).Chart.AppVersion }}
{{- end }}

{{/* What the pods of both components have in their spec, beside the container. */}}
{{- define "candor.podSpec" -}}
{{- $root := first . -}}
serviceAccountName: {{ include "candor.name" . }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key, $value := pick (get $root.Values (index . 1)) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
# The user is the image's, so that a platform such as OpenShift can choose another.
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* What the containers of both components have. */}}
{{- define "candor.container" -}}
image: {{ include "candor.image" . | quote }}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
resources: {{ toJson (get (first .).Values (index . 1)).resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
