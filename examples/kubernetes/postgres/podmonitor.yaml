apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: postgres
spec:
  selector:
    matchLabels: {app: postgres}
  podMetricsEndpoints:
    # By this port's name, the alerts know a pod as candor's even if it has never answered.
    - port: candor
      path: /metrics
      interval: 15s
      relabelings:
        # The StatefulSet's terminationGracePeriodSeconds, for the alert CandorSlowStop.
        - {targetLabel: grace_period, replacement: 5m}
