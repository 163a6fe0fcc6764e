apiVersion: apps/v1
kind: Deployment
metadata: {{- include "candor.metadata" (list . dict) | nindent 2 }}
spec:
  # Two watchers at once would both count each ending. A new one catches up on the failures that fell between them.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "candor.watcherSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "candor.watcherSelector" . | fromYaml) (.Values.watcher.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.watcher.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "candor.watcher" . }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key, $value := pick .Values.watcher "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      # The user is the image's, so that a platform such as OpenShift can choose another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: watcher
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/kubectl-candor, watch, --listen, ":9771"]
          ports:
            - {name: metrics, containerPort: 9771}
          # No liveness probe: a restart cannot mend a lost API server, and would lose the counts.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson .Values.watcher.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
