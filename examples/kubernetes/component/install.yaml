apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: install-candor
          image: candor:dev
          args: [install, /opt/candor/candor]
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: candor-bin, mountPath: /opt/candor}
      volumes:
        - {name: candor-bin, emptyDir: {}}
        - {name: candor-state, emptyDir: {}}
