apiVersion: moorage/v1
kind: KubernetesClickHouse
metadata:
  name: warehouse
spec:
  namespace: warehouse
  createNamespace: true
  version: "25.8"
  cluster:
    isEnabled: true
    shardCount: 2
    replicaCount: 2
    interserverCredentials: required
  container:
    storageClass: ceph-block
  logging:
    retentionDays: 30
---
apiVersion: moorage/v1
kind: KubernetesTemporal
metadata:
  name: workflows
spec:
  namespace: workflows
  createNamespace: true
  version: 1.6.0
  database:
    backend: postgresql
    embedded:
      storageClass: ceph-block
  pods:
    security: restricted
  temporalNamespaces:
    - name: default
