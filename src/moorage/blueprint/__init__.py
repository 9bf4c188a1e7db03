"""The vocabulary between components and engines. Frozen data and pure functions only."""

from moorage.blueprint.core import (
    Blueprint,
    Identity,
    Opening,
    Output,
    Replaceable,
    Stage,
    TeardownStep,
)
from moorage.blueprint.needs import Crd, Fact, Facts, KubernetesVersion, Lookup, Need, NeededObject
from moorage.blueprint.resources import Chart, HelmRelease, KubeObject, ManagedSecret, Resource
from moorage.blueprint.rules import (
    ClusterView,
    Finding,
    Hazard,
    HazardType,
    Health,
    HealthRule,
    LiveRelease,
    LiveView,
    Rule,
    Scene,
)
from moorage.blueprint.secrets import (
    FromEnv,
    FromFile,
    Generated,
    Given,
    SecretRevision,
    SecretSource,
)
from moorage.blueprint.upkeep import Upkeep, UpkeepWrite

__all__ = [
    "Blueprint",
    "Chart",
    "ClusterView",
    "Crd",
    "Fact",
    "Facts",
    "Finding",
    "FromEnv",
    "FromFile",
    "Generated",
    "Given",
    "Hazard",
    "HazardType",
    "Health",
    "HealthRule",
    "HelmRelease",
    "Identity",
    "KubeObject",
    "KubernetesVersion",
    "LiveRelease",
    "LiveView",
    "Lookup",
    "ManagedSecret",
    "Need",
    "NeededObject",
    "Opening",
    "Output",
    "Replaceable",
    "Resource",
    "Rule",
    "Scene",
    "SecretRevision",
    "SecretSource",
    "Stage",
    "TeardownStep",
    "Upkeep",
    "UpkeepWrite",
]
