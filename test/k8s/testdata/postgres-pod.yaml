apiVersion: v1
kind: Pod
metadata:
  name: postgres
spec:
  automountServiceAccountToken: false
  containers:
    - name: db
      image: postgres:17
