# Nightly backups to a bucket outside the cluster, and a weekly drill.
# Needs the Altinity operator, and the Secret `backup-bucket` in the namespace.
apiVersion: moorage/v1
kind: KubernetesClickHouse
metadata:
  name: ledger
spec:
  namespace: ledger
  createNamespace: true
  version: "25.8"
  pods: {security: restricted}
  cluster: {isEnabled: true, replicaCount: 2, interserverCredentials: required}
  backup:
    keep: 14
    fullEvery: 7
    scratch: {size: 50Gi} # a drill needs room for the largest table of a shard
    s3:
      bucket: acme-backups
      region: eu-west-1
      accessKeyId: {secretRef: {name: backup-bucket, key: id}}
      secretAccessKey: {secretRef: {name: backup-bucket, key: secret}}
