"""Field types that several kinds share."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from moorage.base.notices import quoted
from moorage.base.objects import Json, compact, merge
from moorage.base.units import quantity
from moorage.manifest.model import Model, all_defaults, also_called

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LABEL_VALUE = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_YAML_WORDS = r"true|false|yes|no|on|off|y|n|null|\.inf|\.nan|-"
_YAML_NUMBERS = (
    r"-?(\.?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?|0x[0-9a-f]+|0o[0-7]+|0b[01]+)|\d{4}-\d\d?-\d\d?"
)


@dataclass(frozen=True)
class _Pattern:
    pattern: str
    rule: str
    max_length: int

    def __call__(self, text: str) -> str:
        if len(text) > self.max_length:
            raise ValueError(f"is {len(text)} characters long; the limit is {self.max_length}")
        if not re.fullmatch(self.pattern, text, re.ASCII):
            raise ValueError(f"{quoted(text)} is not {self.rule}")
        return text


def matches(pattern: str, rule: str, max_length: int = 253) -> AfterValidator:
    """A text constraint that errors and `explain` state in words: "... is not <rule>"."""
    return AfterValidator(_Pattern(pattern, rule, max_length))


def numbered(*names: str | None, unspecified: str = "") -> BeforeValidator:
    """Lets an enum take Planton's numbers (the index in `names`) and its name for number 0."""

    def convert(value: Any) -> Any:
        if type(value) is int and 0 <= value < len(names):
            return names[value]
        return names[0] if unspecified and str(value).lower() == unspecified.lower() else value

    return BeforeValidator(convert)


def is_misread(text: str) -> bool:
    """Whether Helm's YAML takes this, unquoted, for something other than text."""
    is_word = re.fullmatch(_YAML_WORDS, text, re.IGNORECASE)
    # YAML ignores the underscores in anything that starts like a number.
    digits = text if text.startswith("_") else text.replace("_", "")
    return bool(is_word or re.fullmatch(_YAML_NUMBERS, digits, re.IGNORECASE))


def reads_as_text(name: str) -> str:
    """For a name that charts write unquoted."""
    if is_misread(name):
        raise ValueError(f"charts would not read the name {name!r} as text. Choose another")
    return name


def _quantity(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return value
    # `10 Gi` and `10K` have one meaning, though Kubernetes takes neither.
    text = re.sub(r"K$", "k", re.sub(r"(?<=[0-9]) +(?=[A-Za-z])", "", str(value).strip()))
    if re.fullmatch(r"[0-9.]+[KMGT]i?B", text, re.IGNORECASE):
        raise ValueError(
            f"{text!r} is not how Kubernetes writes a size. Write {text[:-1]}, without the B"
        )
    quantity(text)
    return text


def _size(text: str) -> str:
    if quantity(text) < 2**20:
        raise ValueError(f"{text!r} is less than 1Mi. Give a unit, as in 10Gi")
    return text


def _cidr(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise ValueError(f"{quoted(text)} is not an address range such as 10.0.0.0/8") from None


def unique(key: Callable[[Any], str] = lambda item: item.name) -> AfterValidator:
    """For a list whose items must differ in name."""

    def check(items: list[Any]) -> list[Any]:
        names = [key(item) for item in items]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"{repeated!r} is listed twice")
        return items

    return AfterValidator(check)


DnsLabel = Annotated[
    str,
    matches(_LABEL, "a name of lower-case letters, digits and inner hyphens", 63),
    AfterValidator(reads_as_text),
]
ObjectName = Annotated[
    str, matches(rf"{_LABEL}(\.{_LABEL})*", "a name of lower-case letters, digits, '-' and '.'")
]
Hostname = Annotated[
    str,
    BeforeValidator(lambda text: text.lower().rstrip(".") if isinstance(text, str) else text),
    matches(rf"{_LABEL}(\.{_LABEL})*", "a host name such as db.example.com"),
]
SecretKey = Annotated[str, matches(r"[-._a-zA-Z0-9]+", "a key of letters, digits, '-', '_', '.'")]
LabelKey = Annotated[
    str,
    matches(
        rf"({_LABEL}(\.{_LABEL})*/)?{_LABEL_VALUE}", "a Kubernetes label or annotation key", 317
    ),
]
LabelValue = Annotated[
    str, matches(f"({_LABEL_VALUE})?", "a label value: letters, digits and inner '-', '_', '.'", 63)
]
Labels = dict[LabelKey, LabelValue]
Annotations = dict[LabelKey, str]
Quantity = Annotated[str, BeforeValidator(_quantity)]
Size = Annotated[Quantity, AfterValidator(_size)]
Cidr = Annotated[str, AfterValidator(_cidr)]
Port = Annotated[int, Field(ge=1, le=65535)]
ImageRepository = Annotated[
    str,
    matches(
        r"[a-zA-Z0-9][-a-zA-Z0-9._]*(:[0-9]+(?=/))?(/[a-z0-9][-a-z0-9._]*)*",
        "an image repository without a tag, such as registry.example.com/team/app",
    ),
]
ImageRegistry = Annotated[
    str,
    BeforeValidator(lambda text: text.rstrip("/") if isinstance(text, str) else text),
    matches(
        r"[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*",
        "a registry such as registry.example.com or registry.example.com/mirror",
    ),
]
ChartRepository = Annotated[
    str,
    BeforeValidator(lambda text: text.rstrip("/") if isinstance(text, str) else text),
    matches(
        r"(oci|https?)://[-a-zA-Z0-9.]+(:[0-9]+)?(/[-\w.~%]+)*",
        "an address such as oci://mirror.example.com/charts or https://charts.example.com",
    ),
]
ImageTag = Annotated[str, matches(r"\w[-\w.]{0,127}(@sha256:[0-9a-f]{64})?", "an image tag")]
PullPolicy = Literal["Always", "IfNotPresent", "Never"]
ChartVersion = Annotated[
    str,
    BeforeValidator(lambda text: text.removeprefix("v") if isinstance(text, str) else text),
    matches(r"\d+\.\d+\.\d+(-[-0-9A-Za-z.]+)?", "a full version such as 1.2.3", 64),
]
Interval = Annotated[str, matches(r"(\d+h)?(\d+m)?(\d+s)?(?<=.)", "an interval such as 30s")]
HelmValues = dict[str, Any]


_AMOUNTS = {"cpu": "cpu", "memory": "memory", "ephemeral_storage": "ephemeral-storage"}


class Amounts(Model):
    null_removes: ClassVar[bool] = True

    cpu: Quantity | None = None
    """CPU, such as 500m or 2. null removes the default."""
    memory: Size | None = None
    """Memory, such as 512Mi. null removes the default."""
    ephemeral_storage: Size | None = also_called("ephemeralStorage", "ephemeral-storage", None)
    """Room on the node's disk, such as 20Gi."""

    def given(self) -> Json:
        """Under Kubernetes' names. None stands for a default that is removed."""
        written = self.model_fields_set
        return {key: getattr(self, name) for name, key in _AMOUNTS.items() if name in written}


class Resources(Model):
    null_removes: ClassVar[bool] = True

    requests: Amounts = all_defaults()
    """What the scheduler reserves."""
    limits: Amounts = all_defaults()
    """What the container may not exceed."""

    @field_validator("requests", "limits", mode="before")
    @classmethod
    def _null_removes_all(cls, given: Any) -> Any:
        return {"cpu": None, "memory": None} if given is None else given

    @model_validator(mode="after")
    def _requests_fit_limits(self) -> Self:
        for name, request in self.requests.given().items():
            limit = self.limits.given().get(name)
            if request and limit and quantity(request) > quantity(limit):
                raise ValueError(f"the {name} request {request} is above its limit {limit}")
        return self

    def over(self, defaults: Json) -> Json:
        """Kubernetes `resources`, with defaults per leaf. A default yields to a given value."""
        asked = self.requests.given()
        requests = compact(defaults.get("requests", {}) | asked)
        limits = compact(defaults.get("limits", {}) | self.limits.given())
        for name in requests.keys() & limits.keys():
            if quantity(requests[name]) > quantity(limits[name]):
                requests[name] = limits[name] = (requests if name in asked else limits)[name]
        return compact({"requests": requests, "limits": limits})

    def over_chart(self, defaults: Json, charts_own: Json) -> Json:
        """`over`, with the nulls that make Helm drop those of the chart's own that are removed."""
        removed = {
            part: {
                name: None
                for name, value in amounts.given().items()
                if value is None and name in charts_own.get(part, {})
            }
            for part, amounts in (("requests", self.requests), ("limits", self.limits))
        }
        return merge(self.over(defaults), compact(removed))


class Toleration(Model):
    key: LabelKey | None = None
    """The taint's key. Leave it out, with operator Exists, to tolerate every taint."""
    operator: Literal["Equal", "Exists"] = "Equal"
    """Whether the taint's value must be equal, or only its key exist."""
    value: LabelValue | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The effect to tolerate. All of them if left out."""
    toleration_seconds: int | None = None
    """How long a pod stays on a node with a NoExecute taint."""

    @model_validator(mode="after")
    def _kubernetes_accepts_it(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise ValueError("operator Exists takes no value")
        if self.operator == "Equal" and not self.key:
            raise ValueError("needs a key, or operator Exists to tolerate every taint")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise ValueError("tolerationSeconds needs effect NoExecute")
        return self


class Placement(Model):
    node_selector: Labels = {}
    """Labels that a node must have."""
    tolerations: list[Toleration] = []
    """Taints that the pods accept."""

    def pod_fields(self) -> Json:
        """`nodeSelector` and `tolerations`, as pods and most charts take them."""
        tolerations = [item.as_written() for item in self.tolerations]
        return compact({"nodeSelector": self.node_selector, "tolerations": tolerations})


class Monitors(Model):
    enabled: bool = False
    """Make monitors for a Prometheus operator that already runs in the cluster."""
    interval: Interval = "30s"
    """How often Prometheus scrapes."""
    labels: Labels = {}
    """Labels by which your Prometheus selects its monitors."""


class KubernetesSpec(Model):
    """The fields of every kind that runs on Kubernetes."""

    namespace: DnsLabel | None = None
    """Where the installation lives. Defaults to metadata.name."""
    create_namespace: bool = False
    """Create the namespace if it is missing."""
