# The shape of a pod of k8ssandra's cass-operator, with a read-only root and a /tmp that outlives the container.
apiVersion: v1
kind: Pod
metadata:
  name: cassandra
  labels: {app.kubernetes.io/managed-by: cass-operator, cassandra.datastax.com/cluster: main}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 300
  securityContext:
    runAsNonRoot: true
    runAsUser: 999
    fsGroup: 999
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: cassandra
      image: k8ssandra:dev
      env:
        - {name: MGMT_API_NO_KEEP_ALIVE, value: "true"}
      livenessProbe:
        httpGet: {path: /api/v0/probes/liveness, port: 8080}
      securityContext:
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: server-data, mountPath: /var/lib/cassandra}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: server-data, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
