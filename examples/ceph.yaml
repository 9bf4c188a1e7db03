# Ceph on the nodes' own disks: the operator, and a cluster with volumes, a shared
# filesystem and buckets. Needs three nodes, each with a blank disk that the filter matches.
apiVersion: moorage/v1
kind: KubernetesRookCephOperator
metadata:
  name: rook
spec:
  namespace: rook-ceph
  createNamespace: true
  operatorVersion: v1.20.6
---
apiVersion: moorage/v1
kind: KubernetesRookCephCluster
metadata:
  name: ceph
spec:
  namespace: rook-ceph
  createNamespace: true
  helmChartVersion: v1.20.6
  cephImage:
    tag: v20.2.4
  cluster:
    storage:
      deviceFilter: ^sd[b-z]$ # Rook formats every blank disk that matches
  blockPools:
    - name: volumes
      storageClass:
        name: ceph-block
  filesystems:
    - name: shared
      storageClass:
        name: ceph-shared
  objectStores:
    - name: s3
      storageClass:
        name: ceph-bucket
  enableToolbox: true
