# The shape of a pod of the FoundationDB Operator, with the unified image, whose ENTRYPOINT is the monitor.
apiVersion: v1
kind: Pod
metadata:
  name: foundationdb
  labels: {foundationdb.org/fdb-cluster-name: main, foundationdb.org/fdb-process-group-id: storage-1}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 300
  containers:
    - name: foundationdb
      image: foundationdb:dev
      args: [--input-dir, /var/dynamic-conf]
      securityContext: {readOnlyRootFilesystem: true}
