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
