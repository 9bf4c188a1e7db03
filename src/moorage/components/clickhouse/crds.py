"""The Altinity operator's custom resources."""

from moorage.blueprint import Crd

_ADVICE = (
    "Install the Altinity operator: add a KubernetesAltinityOperator manifest to this run "
    "(`moorage init KubernetesAltinityOperator` writes one)"
)

INSTALLATION = Crd(
    "clickhouse.altinity.com",
    "v1",
    "ClickHouseInstallation",
    "clickhouseinstallations",
    advice=_ADVICE,
)
KEEPER = Crd(
    "clickhouse-keeper.altinity.com",
    "v1",
    "ClickHouseKeeperInstallation",
    "clickhousekeeperinstallations",
    advice=_ADVICE,
)


def owner_label(crd: Crd, name: str) -> dict[str, str]:
    """The operator puts it on all that it makes for the installation or Keeper of this name."""
    return {f"{crd.group}/{'chk' if crd == KEEPER else 'chi'}": name}
