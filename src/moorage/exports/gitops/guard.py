"""Admission policies by which the cluster refuses the worst changes to one installation."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Sequence

from moorage.base.objects import Json, Ref, matching
from moorage.blueprint import Crd, general_hazards
from moorage.blueprint.member import RunMember
from moorage.engines.base import allowances
from moorage.engines.permits import ANNOTATION
from moorage.engines.translation import metadata_for

_API_VERSION = "admissionregistration.k8s.io/v1"
_CRDS = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
# moorage has run the full rules before it writes. An annotation would cost a restart wherever an
# operator copies it to the pods.
_NOT_BY_MOORAGE = "request.?options.?fieldManager.orValue('') != 'moorage'"


def against_changes(
    name: str, member: RunMember, objects: Sequence[Json], allow: Collection[str]
) -> Iterator[Json]:
    """A policy for each guarded value. One whose hazard is allowed permits the exported value."""
    for guard in member.blueprint.guards:
        guarded = [obj for obj in matching(objects, [guard.objects]) if guard.value_of(obj)]
        if not guarded:
            continue
        hazard = guard.hazards[0]
        is_allowed = any(
            allowances(member.identity, member.scope, one.hazard("")) & set(allow)
            for one in guard.hazards
        )
        exported = [f"{hazard.name}={guard.value_of(obj)}" for obj in guarded if is_allowed]
        variables = {
            "before": f"[oldObject].map(self, {guard.value})[0]" if not guard.is_harmless else "",
            "after": f"[object].map(self, {guard.value})[0]",
            "permit": f"'{hazard.name}=' + variables.after",
            "permits": _permits("object") + (f" + {json.dumps(exported)}" if exported else ""),
        }
        lead = (
            f"moorage's guard refuses {hazard.name}. {hazard.raised_by}: {hazard.effect}. If it is "
            f"meant, export with --allow {member.identity.name}:{hazard.name}, or annotate the "
            f"object with {ANNOTATION}="
        )
        yield from _policy(
            f"{name}.{hazard.name}",
            member,
            "UPDATE",
            map(Ref.of, guarded),
            variables,
            guard.is_harmless or "variables.after == variables.before",
            lead,
        )


def against_deletion(name: str, member: RunMember, holders: Sequence[Ref]) -> Iterator[Json]:
    """Deleting a holder's Namespace takes its volumes, and deleting its CRD asks no policy."""
    if not holders:
        return
    hazard = general_hazards.DELETE_DATA.name
    namespaces = (Ref("v1", "Namespace", ref.namespace) for ref in holders if ref.namespace)
    crds = (Ref(*_CRDS, crd.name) for ref in holders if (crd := _crd_of(member, ref)))
    # The uid, so that a permit that stays in Git is of no use for a later object of that name.
    variables = {
        "permit": f"'{hazard}=' + oldObject.metadata.uid",
        "permits": _permits("oldObject"),
    }
    lead = (
        f"moorage's guard refuses {hazard}: {member.identity} would lose its data. If it is meant, "
        f"first annotate the object with {ANNOTATION}="
    )
    yield from _policy(
        f"{name}.{hazard}",
        member,
        "DELETE",
        [*holders, *namespaces, *crds],
        variables,
        # Else a Namespace that was let go would hang for ever.
        "request.kind.kind != 'Namespace' && namespaceObject != null && "
        "has(namespaceObject.metadata.deletionTimestamp)",
        lead,
    )


def _permits(obj: str) -> str:
    return f"{obj}.metadata.?annotations[?'{ANNOTATION}'].orValue('').split(',').map(p, p.trim())"


def _crd_of(member: RunMember, ref: Ref) -> Crd | None:
    known = (*member.blueprint.needs, *member.blueprint.provides)
    crds = (one for one in known if isinstance(one, Crd))
    return next((crd for crd in crds if (crd.group, crd.kind) == (ref.group, ref.kind)), None)


def _plural(member: RunMember, ref: Ref) -> str:
    crd = _crd_of(member, ref)
    return crd.plural if crd else ref.kind.lower() + ("es" if ref.kind.endswith("s") else "s")


def _policy(
    name: str,
    member: RunMember,
    operation: str,
    refs: Iterable[Ref],
    variables: dict[str, str],
    is_harmless: str,
    lead: str,
) -> Iterator[Json]:
    """With its binding. `variables` give the `permit` that is needed, and the `permits` at hand."""
    guarded = sorted(set(refs))
    rules = [
        {"apiGroups": [group], "apiVersions": ["*"], "resources": [one], "operations": [operation]}
        for group, one in dict.fromkeys((ref.group, _plural(member, ref)) for ref in guarded)
    ]
    # By the object's own name, since a request to delete a whole collection names none.
    names = json.dumps([f"{ref.kind}/{ref.namespace}/{ref.name}" for ref in guarded])
    is_guarded = (
        "request.kind.kind + '/' + oldObject.metadata.?namespace.orValue('') + '/' + "
        f"oldObject.metadata.name in {names}"
    )
    conditions = {"is-guarded": is_guarded}
    if operation == "UPDATE":
        conditions["not-by-moorage"] = _NOT_BY_MOORAGE
    test = f"({is_harmless}) || variables.permit in variables.permits"
    message = f"{json.dumps(lead)} + variables.permit"
    head = {"apiVersion": _API_VERSION, "kind": "", "metadata": metadata_for(member, name)}
    yield head | {
        "kind": "ValidatingAdmissionPolicy",
        "spec": {
            "failurePolicy": "Fail",
            "matchConstraints": {"resourceRules": rules},
            "matchConditions": _listed(conditions),
            "variables": _listed(variables),
            "validations": [{"expression": test, "messageExpression": message}],
        },
    }
    yield head | {
        "kind": "ValidatingAdmissionPolicyBinding",
        "spec": {"policyName": name, "validationActions": ["Deny"]},
    }


def _listed(expressions: dict[str, str]) -> list[Json]:
    return [{"name": name, "expression": text} for name, text in expressions.items() if text]
