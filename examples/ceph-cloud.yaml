# Ceph on a cloud's volumes, over three zones, on nodes of its own. Needs the operator
# of ceph.yaml, a class gp3, the Prometheus operator and the CSI snapshot controller.
apiVersion: moorage/v1
kind: KubernetesRookCephCluster
metadata:
  name: zonal
spec:
  namespace: ceph-zonal
  createNamespace: true
  operatorNamespace: rook-ceph
  helmChartVersion: v1.20.6
  cephImage:
    tag: v20.2.4
  cluster:
    dataDirHostPath: /var/lib/rook-zonal
    mon:
      volume: {size: 10Gi} # of the device set's class
    storage:
      encrypted: true
      deviceSets:
        - {name: data, count: 6, size: 500Gi, storageClass: gp3}
    placement:
      all:
        nodeSelector: {pool: storage}
        tolerations:
          - {key: dedicated, value: storage, effect: NoSchedule}
    resources:
      osd:
        requests: {cpu: "2", memory: 8Gi}
  blockPools:
    - name: volumes
      failureDomain: zone
      storageClass:
        name: zonal-block
        reclaimPolicy: Retain
  objectStores:
    - name: s3
      failureDomain: zone
      dataPoolReplicatedSize: 3
      gatewayInstances: 2
      storageClass:
        name: zonal-bucket
  snapshotClasses:
    block: {name: zonal-block}
  enableToolbox: true
  enableMonitoring: true
  monitoring:
    alertRules: true
    labels: {release: prometheus}
