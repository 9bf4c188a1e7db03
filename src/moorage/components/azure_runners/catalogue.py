"""The hazards of AzureContainerAppsGhaRunner."""

from dataclasses import replace

from moorage.blueprint import HazardType, general_hazards

REMOVE_POOL = HazardType(
    "remove-pool",
    raised_by="Removing a pool from the manifest",
    effect="Workflows that only it can serve stay queued, and then fail",
)
RUNNING_JOBS = HazardType(
    "running-jobs",
    raised_by="Removing or destroying a pool with running executions",
    effect="Their jobs fail",
)
SHORTEN_RETENTION = HazardType(
    "shorten-retention",
    raised_by="A lower `retentionDays`, or deleting a line that set more than the default",
    effect="Older logs are deleted",
)
CHANGE_ENVIRONMENT = replace(
    general_hazards.CHANGE_ENVIRONMENT,
    raised_by="Applying or destroying with another `metadata.env` than the installation has",
    effect="One environment gets the settings of another",
)
DELETE_DATA = replace(
    general_hazards.DELETE_DATA,
    raised_by="Another workspace in place of the one that moorage made",
    effect="Its logs are lost",
)
REPLACE_ENVIRONMENT = HazardType(
    "replace-environment",
    raised_by="Another subnet, zone redundancy or environment for a job",
    effect="Azure cannot change it in place: destroy first",
    overridable=False,
)
