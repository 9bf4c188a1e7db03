"""The parts in which `make live` can be run. Each check file is in exactly one."""

AREAS = {
    "first-steps": ("quick_start", "tutorial", "node", "dynamic_config"),
    "temporal-access": ("defaults", "examples"),
    "temporal-production": ("production",),
    "temporal-day-two": ("day_two", "stores"),
    "temporal-store-logins": ("store_logins",),
    "temporal-backups": ("temporal_backups",),
    "temporal-backup-failures": ("temporal_backup_failures",),
    "temporal-lineages": ("temporal_lineages", "retention"),
    "clickhouse-backups": ("clickhouse_backups", "clickhouse_failures"),
    "clickhouse-restores": ("clickhouse_restores", "clickhouse_clones"),
}


def files_of(area):
    return [f"check_{name}.py" for name in AREAS[area]]
