"""AzureContainerAppsGhaRunner."""

from moorage.components.azure_runners.build import build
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
    starter=STARTER,
    usual_name="ci",
)

__all__ = ["AzureRunnersSpec", "component"]
