# Two shards of two replicas, coordinated by three Keepers.
# A real cluster also needs examples/altinity-operator.yaml.
apiVersion: moorage/v1
kind: KubernetesClickHouse
metadata:
  name: analytics
spec:
  namespace: data
  createNamespace: true
  version: "25.8"
  pods: {security: restricted}
  cluster:
    isEnabled: true
    shardCount: 2
    replicaCount: 2
    interserverCredentials: required
