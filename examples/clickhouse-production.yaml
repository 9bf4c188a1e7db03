# Replicas in separate zones, a restricted user, and a balancer for the office network.
apiVersion: moorage/v1
kind: KubernetesClickHouse
metadata:
  name: events
  org: acme
  env: prod
spec:
  namespace: events
  createNamespace: true
  version: "25.8"
  pods: {security: restricted}
  cluster:
    isEnabled: true
    shardCount: 2
    replicaCount: 3
    interserverCredentials: required
  container:
    diskSize: 500Gi
    storageClass: fast-ssd
    resources:
      requests: {cpu: 4, memory: 16Gi}
      limits: {cpu: 8, memory: 16Gi}
  coordination:
    keeperConfig:
      replicas: 3
      diskSize: 20Gi
  spread:
    mode: required
    topologyKey: topology.kubernetes.io/zone
  placement:
    nodeSelector: {pool: databases}
    tolerations:
      - {key: dedicated, value: databases, effect: NoSchedule}
  users:
    - name: dashboards
      profile: reporting
      grants:
        - GRANT SELECT ON events.*
    - name: ingest
      password:
        secretRef: {name: ingest-login, key: password}
      grants:
        - GRANT INSERT ON events.*
  profiles:
    reporting:
      readonly: 2
      max_execution_time: 60
  settings:
    max_concurrent_queries: 200
  logging:
    retentionDays: 30
  ingress:
    enabled: true
    hostname: events.example.com
    sourceRanges: [10.0.0.0/8]
