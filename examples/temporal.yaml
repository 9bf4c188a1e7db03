# The lightest way to try Temporal: one PostgreSQL pod, and a namespace for workers.
apiVersion: moorage/v1
kind: KubernetesTemporal
metadata:
  name: temporal
spec:
  namespace: temporal
  createNamespace: true
  version: 1.6.0
  pods:
    security: restricted
  temporalNamespaces:
    - name: default
