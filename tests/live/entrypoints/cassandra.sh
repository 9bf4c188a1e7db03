#!/bin/sh
# Serves on the pod's address, and joins a ring sooner than usual.
set -eu
cat >> "$CASSANDRA_CONF/cassandra.yaml" <<END
cluster_name: $CASSANDRA_CLUSTER_NAME
listen_address: $HOSTNAME
rpc_address: $HOSTNAME
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters: [{seeds: "$CASSANDRA_SEEDS"}]
END
for package in java.io java.nio sun.nio.ch jdk.internal.misc jdk.internal.ref; do
  set -- "$@" "--add-opens=java.base/$package=ALL-UNNAMED"
done
exec java "$@" "-Xmx$MAX_HEAP_SIZE" -XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true \
  -javaagent:"$(echo "$JARS"/jamm-*.jar)" -Dcassandra-foreground=yes \
  -Dcassandra.storagedir=/var/lib/cassandra -Dcassandra.ring_delay_ms=5000 \
  -cp "$CASSANDRA_CONF:$JARS/*" org.apache.cassandra.service.CassandraDaemon
