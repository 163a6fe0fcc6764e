# The shape of a pod of the ScyllaDB Operator. The container runs as root, and its command ends in the operator's sidecar.
apiVersion: v1
kind: Pod
metadata:
  name: scylla
  labels: {app.kubernetes.io/managed-by: scylla-operator, scylla/cluster: main}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 900
  containers:
    - name: scylla
      image: scylladb:dev
      command: [/usr/bin/bash, -euEo, pipefail, -c, 'exec /mnt/shared/scylla-operator sidecar -- "$@"', --, --developer-mode=1]
      resources:
        limits: {cpu: 500m, memory: 256Mi}
      securityContext:
        runAsUser: 0
        capabilities: {add: [SYS_NICE]}
      volumeMounts:
        - {name: data, mountPath: /var/lib/scylla}
  volumes:
    - {name: data, emptyDir: {}}
