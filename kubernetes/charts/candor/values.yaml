# An image with /kubectl-candor and /candor, such as the one that kubernetes/Dockerfile builds.
image:
  repository: candor-kubernetes
  tag: "" # the chart's appVersion if empty; TAG@sha256:DIGEST pins an image
  pullPolicy: IfNotPresent
imagePullSecrets: []

watcher:
  # The watcher needs less than 100 MiB for 10,000 pods.
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# Puts candor into the databases of namespaces that are labelled candor=enabled.
webhook:
  enabled: true
  # The only registries that it asks for an image's ENTRYPOINT. HOST=MIRROR asks a mirror in a registry's place.
  registries: [docker.io, quay.io, ghcr.io, gcr.io, public.ecr.aws, docker.elastic.co]
  # The namespaces in which it may get Secrets, to use a pod's imagePullSecrets for that.
  pullSecretNamespaces: []
  # A ConfigMap with the certificate authorities of those registries, in place of the public ones.
  caConfigMap: ""
  # Such as HTTPS_PROXY and NO_PROXY.
  env: []
  # A pod that is created while no replica answers gets no candor.
  replicas: 2
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# For kube-prometheus-stack, or any Prometheus Operator.
monitoring:
  enabled: false
  # kube-prometheus-stack takes only the monitors and rules whose label "release" is the name of its own Helm release.
  labels:
    release: kube-prometheus-stack
  podMonitor: true
  rules: true
  # A ConfigMap for Grafana's sidecar. Its panels need the rules.
  dashboard: true
  # Also the alerts on what only a candor's own port shows, such as a disk that is filling. Scraping those ports is up to you.
  portRules: false
  # Alerts to leave out. The watcher's own take the place of these three port rules.
  skipAlerts: [CandorCrashed, CandorCrashLoop, CandorHistoryNotPersistent]
