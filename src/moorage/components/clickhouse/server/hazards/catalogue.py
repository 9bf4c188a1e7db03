"""The hazards of KubernetesClickHouse."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from moorage.blueprint import HazardType, general_hazards

REMOVE_SHARDS = HazardType(
    "remove-shards",
    raised_by="Fewer shards, or the cluster turned off",
    effect="Their rows are left behind",
)
REMOVE_REPLICAS = HazardType(
    "remove-replicas",
    raised_by="Fewer replicas",
    effect="Their tables that are not replicated are left behind",
)
RENAME_CLUSTER = HazardType(
    "rename-cluster",
    raised_by="Another name for the installation, the Keeper, a cluster or a host",
    effect="The servers start empty",
)
RENAME_VOLUMES = HazardType(
    "rename-volumes",
    raised_by="Another `claimTemplate`, or dropping a volume that may hold data",
    effect="The servers start empty",
)
CHANGE_PERSISTENCE = HazardType(
    "change-persistence",
    raised_by="Persistence turned on or off",
    effect="The servers start empty",
)
ERASE_UNPERSISTED = HazardType(
    "erase-unpersisted",
    raised_by="Restarting or destroying servers without volumes",
    effect="Their data is erased",
)
CHANGE_COORDINATION = HazardType(
    "change-coordination",
    raised_by="Nodes that share none with the old ones, or another root",
    effect="Replicated tables turn read-only",
)
RESIZE_KEEPER = HazardType(
    "resize-keeper",
    raised_by="Another number of Keepers",
    effect="The quorum and its state may be lost",
)
RESTART_KEEPERS = HazardType(
    "restart-keepers",
    raised_by="A change to the Keepers' pods under `--no-wait`, `--engine pulumi` or `--adopt`, "
    "or a patch that cannot be rolled",
    effect="They all restart at once, and replicated tables are read-only meanwhile",
)
SHARE_KEEPER_PATH = HazardType(
    "share-keeper-path",
    raised_by="The name, Keeper and root of an installation in another namespace",
    effect="Their `ON CLUSTER` statements and replicated tables get mixed up",
)
KEEPER_IN_USE = HazardType(
    "keeper-in-use",
    raised_by="Removing a Keeper that another installation names, or closing it to that one",
    effect="Its replicated tables turn read-only",
)
KEEPER_STARTS_EMPTY = HazardType(
    "keeper-starts-empty",
    raised_by="Restarting an adopted Keeper that has no volume",
    effect="Replicated tables turn read-only",
)
CHANGE_DISKS = HazardType(
    "change-disks",
    raised_by="Changing or dropping a disk, or taking one out of a storage policy, in a field or "
    "a file",
    effect="Its tables do not open",
)
CHANGE_DISK_KEY = HazardType(
    "change-disk-key",
    raised_by="Another `key` or `key_hex` of an encrypted disk, also in a Secret",
    effect="Its data cannot be decrypted",
)
REPLACE_LOGINS = HazardType(
    "replace-logins",
    raised_by="Adopting an installation without its users' present passwords",
    effect="Their clients are locked out",
)
REVOKE_ALL = HazardType(
    "revoke-all",
    raised_by="`grants: []` for a user that runs without `grants`",
    effect="Its clients' queries are refused",
    comes_with_upgrade=True,
)
INTERRUPT_REPLICATION = HazardType(
    "interrupt-replication",
    raised_by="Skipping a step of `cluster.interserverCredentials`",
    effect="Replicas refuse each other's fetches until all have restarted",
)
TAKE_VOLUMES = replace(
    general_hazards.TAKE_VOLUMES,
    raised_by="A `clusterName` whose volumes another installation kept",
)
MOVE_DATA = replace(
    general_hazards.MOVE_DATA,
    raised_by="Another data folder, provisioner, Keeper or root, in a setting, a file or a patch",
)
DOWNGRADE = HazardType(
    "downgrade",
    raised_by="A lower `version`",
    effect="Newer data may be unreadable",
)
OMITTED_VERSION = replace(
    general_hazards.OMITTED_VERSION,
    raised_by="No `version`, while the default is not what runs",
)
VOLUMES_NOT_RETAINED = HazardType(
    "volumes-not-retained",
    raised_by="A patch that takes `reclaimPolicy: Retain` away, or `destroy` before the volumes "
    "are marked Retain",
    effect="The operator deletes them",
)


KEEP = "Keep them with a patch, such as `moorage import` writes"
PATCH = f"{KEEP}. Install under another name to change them, and copy the tables with BACKUP"
RESTORE_REPLICAS = (
    "run SYSTEM RESTORE REPLICA for each replicated table that is read-only, and SYSTEM RESTORE "
    "DATABASE REPLICA for each Replicated database"
)


def to_set(fields: Mapping[str, object]) -> str:
    """Advice to give fields of the spec these values."""
    return "Set " + " and ".join(f"spec.{name}: {value}" for name, value in fields.items())
