message: ""
extra: false
podAnnotations: {}
server:
  replicaCount: 1
  port: 80
migration: false
gadgets: false
