{{- if and .Values.monitoring.enabled .Values.monitoring.rules }}
{{- $groups := (.Files.Get "files/watcher-rules.yml" | fromYaml).groups }}
{{- /* port-rules.yml is a link to examples/prometheus/alerts.yml. A cluster may get its rules before its first database, so having no target is no fault. */}}
{{- $portGroups := (.Files.Get "files/port-rules.yml" | replace " or absent(candor:target:up)" "" | fromYaml).groups }}
{{- if .Values.monitoring.portRules }}
{{- $groups = append $groups ($portGroups | required "files/port-rules.yml must be a symbolic link; clone with git -c core.symlinks=true" | first) }}
{{- end }}
{{- range .Values.monitoring.skipAlerts }}
{{- if and $portGroups (not (contains (printf "\"alert\":%q" .) (toJson (list $groups $portGroups)))) }}
{{- fail (printf "monitoring.skipAlerts has %q, but there is no such alert; the runbook lists them all" .) }}
{{- end }}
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
metadata: {{- include "candor.metadata" (list . "watcher" .Values.monitoring.labels) | nindent 2 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
