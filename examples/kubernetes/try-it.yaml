# A stock Redis that cannot start, in a namespace where the webhook acts. See docs/guides/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: try-candor
  labels: {candor: enabled}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
  namespace: try-candor
spec:
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      containers:
        - name: redis
          image: redis:7
          args: [--max-memory, 100mb] # Redis calls it maxmemory
