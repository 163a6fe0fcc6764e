{{- if and .Values.monitoring.enabled .Values.monitoring.rules }}
{{- $groups := (.Files.Get "files/watcher-rules.yml" | fromYaml).groups }}
{{- if .Values.monitoring.portRules }}
{{- /* port-rules.yml is a link to examples/prometheus/alerts.yml. Only its first group is silent on a cluster with no databases. */}}
{{- $portGroups := (.Files.Get "files/port-rules.yml" | fromYaml).groups | required "files/port-rules.yml must be a symbolic link; clone with git -c core.symlinks=true" }}
{{- $groups = append $groups (first $portGroups) }}
{{- end }}
{{- range $group := $groups }}
{{- $kept := list }}
{{- range .rules }}
{{- if not (has .alert ($.Values.monitoring.skipAlerts | default list)) }}
{{- $kept = append $kept . }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "candor.metadata" (list . .Values.monitoring.labels) | nindent 2 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
