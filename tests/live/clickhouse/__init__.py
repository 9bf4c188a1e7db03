"""ClickHouse on the test node. No real server can be installed, so its engine runs as chdb.

The SQL, the grants, the configuration files and all traffic to the bucket are the real engine's.
The client, its connection and the check of passwords are imitated. There is no Keeper.
"""
