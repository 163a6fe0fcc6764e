apiVersion: apps/v1
kind: StatefulSet
metadata: {name: silent}
spec:
  selector:
    matchLabels: {app: silent}
  template:
    metadata:
      labels: {app: silent}
    spec:
      containers:
        - name: db
          image: db:dev
          command: [candor, --, db, -silent-until, /never]
          livenessProbe:
            tcpSocket: {port: 8080}
            initialDelaySeconds: 5
            periodSeconds: 3
            failureThreshold: 1
