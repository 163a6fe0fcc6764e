apiVersion: apps/v1
kind: StatefulSet
metadata: {name: hog}
spec:
  selector:
    matchLabels: {app: hog}
  template:
    metadata:
      labels: {app: hog}
    spec:
      containers:
        - name: db
          image: db:dev
          command: [candor, --, db, leak]
          resources:
            limits: {memory: 96Mi}
