"""The field types of Azure and GitHub."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from moorage.base.notices import Notice, warning
from moorage.manifest.fields import matches, unique
from moorage.manifest.validation import nearest

ORGANIZATION_ONLY = (
    "runners cannot register with one repository: the scaler does not tell a container which job "
    "woke it, so they register with the organization. To limit who may use a pool, put it in a "
    "runner group (pools[].runnerGroupId). To limit what is polled, list github.repositories"
)

_GUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_GROUP = r"[-\w.()]{0,89}[-\w()]"


def _resource_id(provider: str, *types: str) -> AfterValidator:
    pattern = f"/subscriptions/{_GUID}/resourceGroups/{_GROUP}/providers/{re.escape(provider)}"
    pattern += "".join(rf"/{name}/[-\w.]+" for name in types)
    shape = f"/subscriptions/ID/resourceGroups/GROUP/providers/{provider}"
    shape += "".join(f"/{name}/NAME" for name in types)
    return matches(f"(?i){pattern}", f"a resource id of the form {shape}", 1024)


def _organization(name: str) -> str:
    if re.fullmatch(r"(https://[^/]+/)?[-\w]+/[-\w.]+/?", name):
        raise ValueError(ORGANIZATION_ONLY)
    return name


def _api_url(url: str) -> str:
    if url.lower() in ("https://github.com", "https://github.com/api/v3"):
        raise ValueError("GitHub's own API is at https://api.github.com, which is the default")
    return url


def _quarters(cpu: float) -> float:
    if cpu * 4 != int(cpu * 4):
        raise ValueError(f"{cpu:g} is not a multiple of 0.25")
    return cpu


def _vault_reference(given: Any) -> Any:
    # Not quoted back, for it may be the secret itself.
    if isinstance(given, str) or (isinstance(given, dict) and {"value", "env", "file"} & {*given}):
        raise ValueError(
            "must be {keyVaultId, secretName}: Azure reads the secret from Key Vault, so that it "
            "is never in the template"
        )
    return given


def _tidied(pattern: str) -> BeforeValidator:
    return BeforeValidator(lambda text: re.sub(pattern, "", text) if type(text) is str else text)


IN_KEY_VAULT = BeforeValidator(_vault_reference)

Subscription = Annotated[
    str, matches(_GUID, "a subscription id (a GUID)"), AfterValidator(str.lower)
]
GroupName = Annotated[str, matches(_GROUP, "the name of a resource group", 90)]
Location = Annotated[
    str,
    _tidied(" "),
    AfterValidator(str.lower),
    matches(r"[a-z][a-z0-9]+", "a region such as westeurope"),
]
VaultId = Annotated[str, _resource_id("Microsoft.KeyVault", "vaults")]
SubnetId = Annotated[str, _resource_id("Microsoft.Network", "virtualNetworks", "subnets")]
EnvironmentId = Annotated[str, _resource_id("Microsoft.App", "managedEnvironments")]
IdentityId = Annotated[str, _resource_id("Microsoft.ManagedIdentity", "userAssignedIdentities")]
WorkspaceId = Annotated[str, _resource_id("Microsoft.OperationalInsights", "workspaces")]
ActionGroupId = Annotated[str, _resource_id("Microsoft.Insights", "actionGroups")]
RegistryId = Annotated[str, _resource_id("Microsoft.ContainerRegistry", "registries")]
SecretName = Annotated[str, matches(r"[-0-9a-zA-Z]+", "a name of letters, digits and '-'", 127)]
SecretVersion = Annotated[str, matches(r"[0-9a-f]{32}", "a version of 32 hexadecimal digits")]
ProfileName = Annotated[str, matches(r"[A-Za-z][-A-Za-z0-9]*", "a workload profile's name", 16)]
ProfileType = Annotated[str, matches(r"[A-Z][-A-Za-z0-9]*", "a profile type such as D4 or E16")]
Cpu = Annotated[float, Field(ge=0.25, le=128), AfterValidator(_quarters)]
Email = Annotated[str, matches(r"[^@\s]+@[^@\s]+\.[^@\s]+", "an email address")]
EnvName = Annotated[str, matches(r"[A-Za-z_]\w*", "the name of an environment variable")]
Image = Annotated[
    str,
    matches(
        r"[a-zA-Z0-9][-a-zA-Z0-9._]*(:[0-9]+(?=/))?(/[a-z0-9][-a-z0-9._]*)*"
        r"(:\w[-\w.]{0,127})?(@sha256:[0-9a-f]{64})?",
        "an image such as registry.example.com/team/runner:latest",
        512,
    ),
]

GitHubId = Annotated[int, Field(ge=1)]
Organization = Annotated[
    str, AfterValidator(_organization), matches(r"[A-Za-z0-9][-\w]*", "an organization's name", 39)
]
ApiUrl = Annotated[
    str,
    _tidied(r"/+$"),
    matches(
        r"https://[-a-zA-Z0-9.]+(:\d+)?(/[-\w.]+)*",
        "an https address such as https://HOST/api/v3",
    ),
    AfterValidator(_api_url),
]
Repositories = Annotated[
    list[Annotated[str, matches(r"[-\w.]+", "a repository's name without its owner", 100)]],
    unique(str.lower),
]
RunnerLabels = Annotated[
    list[Annotated[str, matches(r"(?! )[^,\x00-\x1f]+(?<! )", "a label without commas", 256)]],
    Field(min_length=1, max_length=100),
    unique(str.lower),
]
PoolName = Annotated[
    str, matches(r"[a-z0-9]+(-[a-z0-9]+)*", "a name of lower-case letters, digits and inner '-'")
]


_REGIONS = """
    australiacentral australiacentral2 australiaeast australiasoutheast austriaeast belgiumcentral
    brazilsouth brazilsoutheast canadacentral canadaeast centralindia centralus chilecentral
    denmarkeast eastasia eastus eastus2 francecentral francesouth germanynorth germanywestcentral
    indonesiacentral israelcentral italynorth japaneast japanwest jioindiacentral jioindiawest
    koreacentral koreasouth malaysiawest mexicocentral newzealandnorth northcentralus northeurope
    norwayeast norwaywest polandcentral qatarcentral southafricanorth southafricawest southcentralus
    southeastasia southindia spaincentral swedencentral swedensouth switzerlandnorth switzerlandwest
    uaecentral uaenorth uksouth ukwest westcentralus westeurope westindia westus westus2 westus3
"""


def check(location: str) -> Iterator[Notice]:
    known = _REGIONS.split()
    if location in known:
        return
    # Prefer a region with the same words in another order (europewest) to a similar spelling.
    reordered = (region for region in known if sorted(region) == sorted(location))
    close = next(reordered, None) or nearest(location, known)
    yield warning(
        "spec.azure.location",
        f"moorage knows no region {location}, and uses the name as it is",
        f"Did you mean {close}?" if close else "`az account list-locations` lists the regions",
    )
