# With no API server, the kubelet runs what appears in /pods, and reports on its read-only port. A cluster adds flags.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /pods
address: 127.0.0.1
readOnlyPort: 10255
enableServer: false
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
failCgroupV1: false
makeIPTablesUtilChains: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
featureGates: {KubeletCrashLoopBackOffMax: true}
