# An account for `moorage plan`. It writes nothing, and reads no Secret.
apiVersion: v1
kind: Namespace
metadata: {name: moorage}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: reader, namespace: moorage}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: moorage-reader}
rules:
  - verbs: [get, list]
    apiGroups: [""]
    resources:
      - configmaps
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - resourcequotas
      - serviceaccounts
      - services
  - verbs: [get, list]
    resources: ["*"]
    apiGroups:
      - apiextensions.k8s.io
      - apps
      - autoscaling
      - batch
      - coordination.k8s.io
      - networking.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
      # Those of the operators. Add the groups of what your own `helmValues` make.
      - actions.github.com
      - ceph.rook.io
      - cert-manager.io
      - clickhouse-keeper.altinity.com
      - clickhouse.altinity.com
      - csi.ceph.io
      - external-secrets.io
      - gateway.networking.k8s.io
      - monitoring.coreos.com
      - objectbucket.io
      - snapshot.storage.k8s.io
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: moorage-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: moorage-reader}
subjects:
  - {kind: ServiceAccount, name: reader, namespace: moorage}
