# PostgreSQL and Elasticsearch over TLS, replicas across zones, and authentication at every door.
apiVersion: moorage/v1
kind: KubernetesTemporal
metadata:
  name: workflows
  org: acme
  env: prod
spec:
  namespace: workflows
  createNamespace: true
  version: 1.6.0
  numHistoryShards: 2048
  database:
    backend: postgresql
    externalDatabase:
      host: workflows-db.example.com
      username: temporal
      password:
        secretRef: {name: workflows-database, key: password}
      tls:
        ca:
          secretRef: {name: workflows-database, key: ca.crt}
  externalElasticsearch:
    host: search.example.com
    user: temporal
    password:
      secretRef: {name: workflows-search, key: password}
    tls:
      ca:
        secretRef: {name: workflows-search, key: ca.crt}
    index: temporal_visibility_v1_workflows
  pods:
    security: restricted
  temporalNamespaces:
    - {name: payments, retention: 90d}
    - {name: fulfilment, retention: 30d}
  dynamicConfig:
    historyCountLimitWarn: 5000
    values:
      frontend.namespaceRPS:
        - value: 1200
        - value: 4800
          constraints: {namespace: payments}
  services:
    frontend:
      replicas: 3
      resources:
        requests: {cpu: 1, memory: 1Gi}
        limits: {memory: 2Gi}
    history:
      replicas: 6
      resources:
        requests: {cpu: 2, memory: 8Gi}
        limits: {memory: 8Gi}
    matching:
      replicas: 3
      resources:
        requests: {cpu: 1, memory: 1Gi}
        limits: {memory: 2Gi}
    worker:
      replicas: 2
      resources:
        requests: {cpu: 250m, memory: 512Mi}
        limits: {memory: 1Gi}
    webUi:
      replicas: 2
  spread:
    mode: required
    topologyKey: topology.kubernetes.io/zone
  tls:
    internode: {secretName: workflows-internode, serverName: internode.example.com}
    frontend: {secretName: workflows-frontend, serverName: workflows.example.com}
  authorization:
    jwt:
      keySourceUris: [https://login.example.com/.well-known/jwks.json]
      audience: https://workflows.example.com # in the tokens of workers and of the web UI
    uiLogin:
      providerUrl: https://login.example.com
      clientId: temporal-ui
      clientSecret:
        secretRef: {name: workflows-login, key: client-secret}
  ingress:
    frontend:
      enabled: true
      grpcHostname: workflows.example.com
      sourceRanges: [10.0.0.0/8]
    webUi:
      enabled: true
      hostname: workflows-ui.example.com
    gateway:
      issuer: letsencrypt
  enableMonitoringStack: false # an external Elasticsearch would turn it on
  networkPolicy:
    metricsFrom: [{namespace: monitoring}]
  monitors:
    enabled: true
    alerts: true
    labels: {release: prometheus}
