"""The field proof: a distinctive value, set in a manifest, is found where it is read."""

from dataclasses import dataclass, field

from moorage.manifest import shapes
from tests.support.manifests import planned, rendered, with_spec
from tests.support.paths import MISSING, at

SAME = object()


@dataclass(frozen=True)
class Has:
    """Expects a list, text or mapping that contains this."""

    part: object

    def __eq__(self, actual):
        if isinstance(self.part, dict) and isinstance(actual, dict):
            return all(actual.get(key) == value for key, value in self.part.items())
        return actual is not MISSING and self.part in actual


@dataclass(frozen=True)
class Proof:
    field: str
    """Under spec, with `[]` for the first item of a list."""
    value: object
    where: str
    """In the final objects, as `paths.at` reads it."""
    expect: object = SAME
    given: dict = field(default_factory=dict)
    """Other fields that it needs."""
    chart_value: str = ""
    """For a field that goes through a chart: `[release:]path` in that release's values."""
    expect_value: object = SAME
    otherwise: object = None
    """For a required field: another value, which must give another result."""
    covers: tuple = ()
    """Further leaves that `value`, a whole block, sets and `expect` checks."""

    def __str__(self):
        return self.field

    def _check(self, objects_of, base, where, expected):
        expected = self.value if expected is SAME else expected
        document = with_spec(base, self.given)
        assert expected == at(objects_of(with_spec(document, {self.field: self.value})), where)
        # Else the proof would pass for a field that is ignored.
        control = (
            document
            if self.otherwise is None
            else with_spec(document, {self.field: self.otherwise})
        )
        assert not expected == at(objects_of(control), where), "the value is not distinctive"  # noqa: SIM201

    def check_blueprint(self, base):
        """The half that needs no chart."""
        if not self.chart_value:
            return self._check(planned, base, self.where, self.expect)
        release, _, path = self.chart_value.rpartition(":")
        where = f"HelmRelease/{release or base['metadata']['name']}:values.{path}"
        return self._check(planned, base, where, self.expect_value)

    def check_rendered(self, base):
        self._check(rendered, base, self.where, self.expect)


def unproven(spec_model, proofs, reasons):
    """The leaves with neither a proof nor a stated reason, and entries that name no leaf.

    A reason covers its field and all beneath it.
    """
    leaves = {path for path, _, is_leaf in shapes.walk(spec_model) if is_leaf}
    proven = {
        name.replace("[0]", "[]") for proof in proofs for name in proof.covers or (proof.field,)
    }
    excused = {
        name: {leaf for leaf in leaves if f"{leaf}.".startswith((f"{name}.", f"{name}[]"))}
        for name in reasons
    }
    assert all(reasons.values())
    stale = (proven - leaves) | {name for name, covered in excused.items() if not covered}
    return sorted(leaves - proven - set().union(*excused.values())) + [
        f"stale: {name}" for name in sorted(stale)
    ]


def namespace_proofs(where):
    """`where` names one of the kind's own objects, or its release as `HelmRelease`."""
    return [
        Proof("namespace", "elsewhere", f"{where}:metadata.namespace"),
        Proof(
            "createNamespace", True, "Namespace:kind", "Namespace", given={"createNamespace": False}
        ),
    ]


def resource_proofs(prefix, where, chart_value="", given=None):
    """For the four leaves of a Resources block."""
    values = {
        "requests.cpu": "77m",
        "requests.memory": "77Mi",
        "limits.cpu": "77",
        "limits.memory": "77Gi",
    }
    return [
        Proof(
            f"{prefix}.{leaf}",
            value,
            f"{where}.{leaf}",
            given=given or {},
            chart_value=chart_value and f"{chart_value}.{leaf}",
        )
        for leaf, value in values.items()
    ]


def placement_proofs(prefix, pod, chart_value=None, given=None):
    """For a Placement block. `chart_value` is what precedes `nodeSelector`, such as "web."."""
    tolerations = [
        {
            "key": "dedicated",
            "operator": "Equal",
            "value": "db",
            "effect": "NoExecute",
            "tolerationSeconds": 77,
        },
        {"key": "spot", "operator": "Exists"},
    ]
    leaves = tuple(f"{prefix}.tolerations[].{key}" for key in tolerations[0])
    return [
        Proof(
            f"{prefix}.{name}",
            value,
            f"{pod}.{name}",
            given=given or {},
            chart_value="" if chart_value is None else chart_value + name,
            covers=covers,
        )
        for name, value, covers in (
            ("nodeSelector", {"pool": "true"}, ()),
            ("tolerations", tolerations, leaves),
        )
    ]


def secret_proofs(prefix, key_ref, ours, chart_value="", given=None):
    """For a SecretValue. `key_ref` is the secretKeyRef that reads it; `ours` is (name, key).

    Returns the proofs and the reasons. The engine's tests show that values reach our Secret.
    """
    theirs = {"name": "their-secret", "key": "their-key"}
    handed_over = {"env": "SOME_VARIABLE", "file": "some-file", "value": "some-text"}
    common = {"where": key_ref, "given": given or {}}
    proofs = [
        Proof(
            prefix,
            {"secretRef": theirs},
            expect=Has(theirs),
            otherwise={"value": "x"},
            covers=(f"{prefix}.secretRef.name", f"{prefix}.secretRef.key"),
            chart_value=chart_value,
            expect_value=theirs["name"],
            **common,
        )
    ]
    proofs += [
        Proof(
            prefix,
            {source: value},
            expect=Has({"name": ours[0], "key": ours[1]}),
            otherwise={"secretRef": theirs},
            covers=(f"{prefix}.{source}",),
            chart_value=chart_value,
            expect_value=ours[0],
            **common,
        )
        for source, value in handed_over.items()
    ]
    return proofs, {f"{prefix}.secretRef.namespace": "only checked: another namespace is refused"}
