"""AzureContainerAppsGhaRunner."""

from moorage.blueprint.rules import declared_in
from moorage.components.azure_runners import hazards
from moorage.components.azure_runners.build.blueprint import build
from moorage.components.azure_runners.checks import check, cross_check
from moorage.components.azure_runners.spec import AzureRunnersSpec
from moorage.components.azure_runners.starter import STARTER
from moorage.components.component import Component

component = Component(
    kind="AzureContainerAppsGhaRunner",
    spec=AzureRunnersSpec,
    build=build,
    check=check,
    cross_check=cross_check,
    hazards=declared_in(hazards),
    starter=STARTER,
    usual_name="ci",
)

__all__ = ["AzureRunnersSpec", "component"]
