# The shape of a Strimzi broker's pod, under its restricted security provider, which names no user.
apiVersion: v1
kind: Pod
metadata:
  name: kafka
  labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: main, strimzi.io/component-type: kafka}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 300
  containers:
    - name: kafka
      image: strimzi:dev
      args: [/opt/kafka/kafka_run.sh]
      resources:
        requests: {memory: 96Mi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
