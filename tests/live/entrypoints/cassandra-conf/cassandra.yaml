# What Cassandra cannot start without. It lets anyone in and syncs every 10 s, as in its image.
authenticator: AllowAllAuthenticator
commitlog_sync: periodic
commitlog_sync_period_in_ms: 10000
endpoint_snitch: SimpleSnitch
num_tokens: 16
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
