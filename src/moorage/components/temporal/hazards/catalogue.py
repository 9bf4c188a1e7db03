"""The hazards of KubernetesTemporal."""

from dataclasses import replace

from moorage.blueprint import HazardType, general_hazards

CHANGE_SHARDS = HazardType(
    "change-shards",
    raised_by="Another `numHistoryShards`",
    effect="The server ignores it: a database keeps its first count",
    condition="only together with another database",
)
CHANGE_DATABASE = HazardType(
    "change-database",
    raised_by="Another backend or database name; embedded to external, or back",
    effect="Temporal starts without its workflows",
)
CHANGE_DATABASE_HOST = HazardType(
    "change-database-host",
    raised_by="Another host or port, as in a failover",
    effect="If that is another database, Temporal starts without its workflows",
)
CHANGE_VISIBILITY = HazardType(
    "change-visibility",
    raised_by="Another visibility store, database or index",
    effect="Existing workflows drop out of lists and search",
)
STOP_ARCHIVAL = HazardType(
    "stop-archival",
    raised_by="Turning archival off",
    effect="Closed workflows are deleted for good when their retention ends",
)
SHARED_DATABASE = HazardType(
    "shared-database",
    raised_by="A database or visibility store that another Temporal release in the cluster uses",
    effect="Both run the same workflows, or list and delete each other's",
    condition="not in a restore",
)
SKIP_VERSION = HazardType(
    "skip-version",
    raised_by="Skipping a server minor, a step whose pods never ran, or moving to a "
    "tag such as `latest`",
    effect="The server may not read the older data",
)
DOWNGRADE = HazardType(
    "downgrade",
    raised_by="A lower server minor, or leaving a tag such as `latest`",
    effect="The server may not read the newer data",
)
UNMIGRATED_SCHEMA = HazardType(
    "unmigrated-schema",
    raised_by="A newer server minor under `disableAutoSchemaSetup`",
    effect="The server crashes until you migrate the schema",
)
REMOVE_STORE_NODES = HazardType(
    "remove-store-nodes",
    raised_by="Fewer `cassandraReplicas`",
    effect="Rows and the quorum may be lost, unless the nodes are decommissioned first",
)
CHANGE_STORE_VERSION = HazardType(
    "change-store-version",
    raised_by="Another major, or an older, version of an embedded store; another base "
    "image of PostgreSQL",
    effect="Its files may not open, or its indexes are corrupted",
)
GROW_VOLUME = HazardType(
    "grow-volume",
    raised_by="A larger volume for an embedded store",
    effect="The existing claims stay as small as they are",
)
TAKE_VOLUMES = replace(
    general_hazards.TAKE_VOLUMES,
    raised_by="An embedded store on claims that no record describes",
)
ERASE_UNPERSISTED = HazardType(
    "erase-unpersisted",
    raised_by="Restarting or removing a store that chart 0.x bundled without volumes",
    effect="Its data is erased",
)
REPLACE_BUNDLED_STORE = HazardType(
    "replace-bundled-store",
    raised_by="Embedded Cassandra in place of the one that chart 0.x bundled",
    effect="The embedded store cannot take over its data",
    overridable=False,
)
DELETE_DATA = replace(
    general_hazards.DELETE_DATA,
    raised_by="Removing any other claim or StatefulSet, such as the Prometheus of chart 0.x",
)
RENAME_SERVICES = HazardType(
    "rename-services",
    raised_by="Other names for the chart's Deployments and Services",
    effect="Clients are cut off until they use the new name",
)
LOST_PASSWORD = replace(
    general_hazards.LOST_PASSWORD,
    raised_by="Deleting the generated password of the embedded PostgreSQL or Cassandra",
    effect="A new password does not open the database, unless its volume is gone too",
)
DELETE_PASSWORD = HazardType(
    "delete-password",
    raised_by="A `secretRef` to a Secret that this run would delete",
    effect="The servers cannot log in to their store",
    overridable=False,
)
UNREADABLE_CONFIG = HazardType(
    "unreadable-config",
    raised_by="A server config in which the stores cannot be found",
    effect="A change of database or shard count goes unseen",
)
