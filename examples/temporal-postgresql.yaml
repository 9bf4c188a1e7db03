# Your PostgreSQL, with backups, and the HTTP API and the web UI behind Istio and cert-manager.
apiVersion: moorage/v1
kind: KubernetesTemporal
metadata:
  name: orders
spec:
  namespace: orders
  createNamespace: true
  version: 1.6.0
  database:
    backend: postgresql
    externalDatabase:
      host: orders-db.example.com
      username: temporal
      password:
        secretRef: {name: orders-database, key: password}
  backup: # with no key, as the pods' own identity
    s3: {bucket: acme-backups, region: eu-west-1}
  pods:
    security: restricted
  temporalNamespaces:
    - name: orders
      retention: 30d
  tls:
    internode: {secretName: orders-internode, serverName: internode.example.com}
  authorization:
    jwt:
      keySourceUris: [https://login.example.com/.well-known/jwks.json]
      audience: https://orders-api.example.com
    uiLogin:
      providerUrl: https://login.example.com
      clientId: orders-ui
      clientSecret:
        secretRef: {name: orders-login, key: client-secret}
  ingress:
    frontend:
      enabled: true
      grpcHostname: orders-grpc.example.com
      httpHostname: orders-api.example.com
      sourceRanges: [10.0.0.0/8]
    webUi:
      enabled: true
      hostname: orders-ui.example.com
