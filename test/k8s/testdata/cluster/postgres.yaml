apiVersion: v1
kind: PersistentVolume
metadata: {name: $NAMESPACE}
spec:
  capacity: {storage: 48Mi}
  accessModes: [ReadWriteOnce]
  claimRef: {namespace: $NAMESPACE, name: data-postgres-0}
  hostPath: {path: $PATH}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      terminationGracePeriodSeconds: 300
      securityContext: {runAsUser: 999, runAsGroup: 999}
      containers:
        - name: db
          image: $IMAGE
          args: [postgres, -c, "listen_addresses=*"]
          env:
            - {name: PGDATA, value: /data/pgdata}
            - {name: POSTGRES_PASSWORD, value: secret}
          readinessProbe:
            tcpSocket: {port: 5432}
            periodSeconds: 5
            timeoutSeconds: 60
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 48Mi}
