# Lets Helm 4 put candor into a chart's pods: helm install --post-renderer candor. It runs the kubectl-candor that is on PATH.
apiVersion: v1
type: postrenderer/v1
name: candor
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: kubectl-candor
      args: [inject, -f, "-"]
