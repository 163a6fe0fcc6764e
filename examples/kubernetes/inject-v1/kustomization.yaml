# ../inject for Kubernetes 1.36 and later, which serve the same policy as v1. Edit ../inject/operators.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../inject
patches:
  - target: {group: admissionregistration.k8s.io}
    patch: |
      - {op: replace, path: /apiVersion, value: admissionregistration.k8s.io/v1}
