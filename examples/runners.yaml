# Runners with Docker and a shared cache. Workflows say `runs-on: build`.
# Needs examples/runner-controller.yaml, and the Secret github-login.
apiVersion: moorage/v1
kind: KubernetesGhaRunnerScaleSet
metadata:
  name: build
spec:
  namespace: runners
  createNamespace: true
  helmChartVersion: 0.14.2
  github:
    configUrl: https://github.com/acme
    existingSecretName: github-login
  scaling:
    minRunners: 1
    maxRunners: 20
  containerMode:
    type: DIND
    dind:
      mtu: 1400
      resources:
        requests: {cpu: 1, memory: 2Gi}
        limits: {memory: 8Gi}
  persistentVolumes:
    - name: npm
      size: 20Gi
      mountPath: /home/runner/.npm
      accessModes: [ReadWriteMany]
