{{- if and .Values.monitoring.enabled .Values.monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "candor.metadata" (list . "watcher" .Values.monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "candor.selector" (list . "watcher") | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      # The labels namespace, pod and container must stay the database's, and not become the watcher's.
      honorLabels: true
      relabelings:
        - {action: labeldrop, regex: pod|container}
{{- end }}
