# Nothing in this pod shows that its image has candor.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: orders}
spec:
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
        - name: db
          image: candor-postgres:dev
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: gone}
