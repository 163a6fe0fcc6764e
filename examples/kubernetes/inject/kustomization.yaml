# Puts candor into operator-managed pods in namespaces labelled candor=enabled, with no image rebuild.
# This is for Kubernetes 1.34 and 1.35; ../inject-v1 is for later ones. See docs/guides/operators.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - policy.yaml
patches:
  - path: operators.yaml
    target: {kind: MutatingAdmissionPolicy}
