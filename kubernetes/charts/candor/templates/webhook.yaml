{{- if .Values.webhook.enabled }}
{{- $webhook := list . "webhook" }}
{{- $name := include "candor.name" $webhook }}
{{- /* The certificate is its own authority, and is kept across upgrades. Without a cluster, as in helm template, lookup finds none. */}}
{{- $tls := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $tls }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $new := genSelfSignedCert "candor-webhook" nil (list $host) 36500 }}
{{- $tls = dict "tls.crt" ($new.Cert | b64enc) "tls.key" ($new.Key | b64enc) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {{- include "candor.metadata" $webhook | nindent 2 }}
type: kubernetes.io/tls
data: {{- toYaml $tls | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ .Release.Namespace }}-{{ $name }}
  labels: {{- include "candor.selector" $webhook | nindent 4 }}
webhooks:
  - name: inject.candor.invalid # Kubernetes wants a domain here, and only prints it.
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, path: /inject}
      caBundle: {{ get $tls "tls.crt" }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
    namespaceSelector:
      matchLabels: {candor: enabled}
    objectSelector:
      matchExpressions:
        - {key: candor, operator: NotIn, values: [disabled]}
    # A database without candor is better than none. The webhook gives up on a registry a second before this limit.
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: NoneOnDryRun
---
apiVersion: v1
kind: Service
metadata: {{- include "candor.metadata" $webhook | nindent 2 }}
spec:
  selector: {{- include "candor.selector" $webhook | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
# A drain replaces databases' pods and the webhook's at the same time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "candor.metadata" $webhook | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "candor.selector" $webhook | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "candor.metadata" $webhook | nindent 2 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  # An old replica, which injects its own image, stays until a new one has pulled the new image and serves.
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "candor.selector" $webhook | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "candor.selector" $webhook | fromYaml) (.Values.webhook.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/certificate" (get $tls "tls.crt" | sha256sum)) (.Values.webhook.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "candor.podSpec" $webhook | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "candor.selector" $webhook | nindent 14 }}
      # With an image that has no candor to inject, the webhook never starts.
      initContainers:
        - name: try-candor
          command: [/candor, --version]
          {{- include "candor.container" $webhook | nindent 10 }}
      containers:
        - name: webhook
          command:
            - /kubectl-candor
            - webhook
            - --stop-delay=5s
            - {{ printf "--image=%s" (include "candor.image" $webhook) | quote }}
            {{- range .Values.imagePullSecrets }}
            - {{ printf "--image-pull-secret=%s" .name | quote }}
            {{- end }}
            {{- range .Values.webhook.registries }}
            - {{ printf "--registry=%s" . | quote }}
            {{- end }}
            {{- range .Values.webhook.pullSecretNamespaces }}
            - {{ printf "--pull-secrets-in=%s" . | quote }}
            {{- end }}
          {{- include "candor.container" $webhook | nindent 10 }}
          env:
            - {name: SSL_CERT_DIR, value: /authorities}
            {{- range .Values.webhook.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: https, containerPort: 9772}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- if .Values.webhook.caConfigMap }}
            - {name: authorities, mountPath: /authorities, readOnly: true}
            {{- end }}
      volumes:
        - {name: tls, secret: {secretName: {{ $name }}}}
        {{- with .Values.webhook.caConfigMap }}
        - {name: authorities, configMap: {name: {{ . | quote }}}}
        {{- end }}
{{- end }}
