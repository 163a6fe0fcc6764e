{{- $watcher := list . "watcher" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "candor.metadata" $watcher | nindent 2 }}
spec:
  # Two watchers at once would both count each ending. A new one catches up on the failures that fell between them.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "candor.selector" $watcher | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "candor.selector" $watcher | fromYaml) (.Values.watcher.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.watcher.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "candor.podSpec" $watcher | nindent 6 }}
      containers:
        - name: watcher
          command: [/kubectl-candor, watch, --listen, ":9771"]
          {{- include "candor.container" $watcher | nindent 10 }}
          ports:
            - {name: metrics, containerPort: 9771}
          # No liveness probe: a restart cannot mend a lost API server, and would lose the counts.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
