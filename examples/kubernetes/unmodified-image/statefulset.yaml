# The official Postgres image as it is. ../component adds candor.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
  labels: {candor: enabled}
spec:
  serviceName: postgres
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:17
          command: [docker-entrypoint.sh, postgres] # the image's ENTRYPOINT and CMD
          env:
            - {name: CANDOR_LISTEN, value: ":9770"}
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: postgres, key: password}
          ports:
            - {name: postgres, containerPort: 5432}
            - {name: candor, containerPort: 9770}
          livenessProbe:
            httpGet: {path: /livez, port: candor}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: candor}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
