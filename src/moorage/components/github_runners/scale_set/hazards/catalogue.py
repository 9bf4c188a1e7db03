"""The hazards of KubernetesGhaRunnerScaleSet."""

from moorage.blueprint import HazardType

CONTROLLER_VERSION = HazardType(
    "controller-version",
    raised_by="A set of another minor version than its controller",
    effect="The controller deletes it",
    overridable=False,
)
RENAME_SCALE_SET = HazardType(
    "rename-scale-set",
    raised_by="Another `runnerScaleSetName`",
    effect="Workflows lose their runners",
)
MOVE_SCALE_SET = HazardType(
    "move-scale-set",
    raised_by="Another `configUrl`",
    effect="Workflows lose their runners",
    condition="only while the stored credential stays",
)
DUPLICATE_SCALE_SET = HazardType(
    "duplicate-scale-set",
    raised_by="The `configUrl`, group and name of another set in the cluster",
    effect="One of them gets no jobs, and removing either unregisters both",
    overridable=False,
)
RUNNING_JOBS = HazardType(
    "running-jobs",
    raised_by="Another container mode or account under running jobs, or dropping `serverCa` under "
    "any runner",
    effect="The jobs lose their rights, or the runners can never be removed",
    condition="only if `serverCa` stays",
)
DELETE_CACHE = HazardType(
    "delete-cache",
    raised_by="Removing or renaming a persistent volume",
    effect="All that it caches is lost",
)
CHANGE_ACCESS_MODES = HazardType(
    "change-access-modes",
    raised_by="Other access modes for a persistent volume",
    effect="Kubernetes refuses the change",
    overridable=False,
)
