{{- if and .Values.monitoring.enabled .Values.monitoring.dashboard }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "candor.metadata" (list . "watcher" (merge (dict) (.Values.monitoring.labels | default dict) (dict "grafana_dashboard" "1"))) | nindent 2 }}
data:
  candor-cluster.json: |- {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
