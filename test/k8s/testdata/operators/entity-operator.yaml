# The shape of the pod in which Strimzi runs its user and topic operators. The probes name their ports.
apiVersion: v1
kind: Pod
metadata:
  name: entity-operator
  labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: main, strimzi.io/component-type: entity-operator}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 300
  containers:
    - name: user-operator
      image: strimzi:dev
      args: [/opt/strimzi/bin/operator_run.sh, "8081"]
      ports:
        - {name: healthcheck-uo, containerPort: 8081}
      livenessProbe:
        httpGet: {path: /healthy, port: healthcheck-uo}
      securityContext: &restricted
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
    - name: topic-operator
      image: strimzi:dev
      args: [/opt/strimzi/bin/operator_run.sh, "8080"]
      ports:
        - {name: healthcheck-to, containerPort: 8080}
      livenessProbe:
        httpGet: {path: /healthy, port: healthcheck-to}
      securityContext: *restricted
