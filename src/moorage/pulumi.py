"""moorage inside a Pulumi program. Needs the `pulumi` extra."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from moorage.engines.pulumi import require_sdks

require_sdks()

import pulumi

from moorage.base.notices import Notice
from moorage.base.objects import Json, Ref
from moorage.blueprint.general_hazards import CHANGED_DEFAULT
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Renderer
from moorage.components import component as registry
from moorage.engines import translation
from moorage.engines.base import DEFAULT_TIMEOUT, Options
from moorage.engines.pulumi import late_values, provider_config
from moorage.engines.pulumi.late_values import text
from moorage.engines.pulumi.resources import COMPONENT_TYPE, Installation, Settings, configured
from moorage.errors import MoorageError
from moorage.exports.folder import read_marker
from moorage.loading import Loaded, Source, load
from moorage.loading.planton.stack_input import StackInput, parse_stack_input, read_stack_input
from moorage.results import InstallationPlan, no_progress
from moorage.run import order
from moorage.run.compare import versions
from moorage.run.targets import Engines, Target

__all__ = ["Deployment", "deploy", "main", "text"]

# Per program and provider, so that several calls of `deploy` can share a Namespace.
_shared: WeakKeyDictionary[pulumi.Resource, dict[Ref, pulumi.Resource]] = WeakKeyDictionary()


class Deployment(pulumi.ComponentResource):
    """What `deploy` returns: the parent of one installation for each manifest."""

    outputs: dict[str, Any]
    """By output key. With several manifests, by manifest name and then by key."""

    def __init__(
        self,
        name: str,
        members: Sequence[RunMember],
        settings: Settings,
        opts: pulumi.ResourceOptions | None,
    ) -> None:
        # Each child waits for its parent, so none is written before the check has passed.
        checked = provider_config.settings_of(_provider_in(opts)).apply(
            partial(_require_nothing_switched, members)
        )
        opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(depends_on=checked))
        super().__init__(f"{COMPONENT_TYPE}Deployment", name, None, opts)
        self._parts = {
            member: Installation(member.blueprint, settings, pulumi.ResourceOptions(parent=self))
            for member in members
        }
        names = translation.unique_names([member.identity for member in members])
        by_name = {
            name: part.outputs for name, part in zip(names, self._parts.values(), strict=True)
        }
        self.outputs = by_name if len(members) > 1 else by_name[names[0]]

    def export(self) -> None:
        """Makes the outputs the stack's."""
        for key, value in self.outputs.items():
            pulumi.export(key, value)

    def _declare(self) -> None:
        for member, part in self._parts.items():
            part.declare([self._parts[other] for other in member.after])
        self.register_outputs(self.outputs)


def deploy(
    manifest: Source,
    *,
    name: str | None = None,
    opts: pulumi.ResourceOptions | None = None,
    wait: bool = True,
    run_hooks: bool = True,
    delete_data: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
) -> Deployment:
    """Declares a manifest's resources. Of the hazards, it checks only those of a newer moorage.

    In a mapping, a text or secret field may be an Output. In a typed model, write `text(output)`.
    `name` is the Pulumi name, which a source of several manifests should give, so that it stays.
    """
    is_data = isinstance(manifest, Mapping | list | tuple)
    loaded = load(late_values.with_placeholders(manifest) if is_data else manifest)
    provider = _provider_in(opts)
    owner = provider or pulumi.runtime.get_root_resource()
    settings = Settings(
        wait=wait,
        run_hooks=run_hooks,
        delete_data=delete_data,
        timeout=timeout,
        shared=_shared.setdefault(owner, {}) if owner else {},
    )
    members = _members(loaded)
    if isinstance(manifest, str | os.PathLike):
        _require_defaults_as_exported(Path(manifest).parent, members, settings.renderer)
    context = translation.context_of(members)
    if context and not provider and pulumi.Config("kubernetes").get("context") != context:
        # The default provider would deploy to whatever cluster is current.
        raise MoorageError(
            f"metadata.context is {context}, but nothing sends Pulumi there. Run `pulumi config "
            f"set kubernetes:context {context}`, or pass a provider in `opts`"
        )
    deployment = Deployment(name or _usual_name(loaded), members, settings, opts)
    deployment._declare()
    return deployment


def main() -> None:
    """A whole module program, which deploys the stack input."""
    with _step("load the stack input"):
        given = _stack_input()
    with _step("read the manifest"):
        loaded = load(given.target, namespace=given.namespace)
        members = _members(loaded)
    with _step("set up the Kubernetes provider"):
        providers: list[pulumi.ProviderResource] = []
        if members[0].blueprint.is_on_kubernetes:
            context = loaded[0].metadata.context
            providers.append(provider_config.provider_for(given.provider_config, context))
    with _step("export the outputs"):
        deployment = Deployment(
            _usual_name(loaded), members, Settings(), pulumi.ResourceOptions(providers=providers)
        )
        deployment.export()
    with _step("declare the resources"):
        deployment._declare()


def _usual_name(loaded: Loaded) -> str:
    return (
        f"{loaded[0].kind}-{loaded[0].namespace}-{loaded[0].name}"
        if len(loaded) == 1
        else "moorage"
    )


def _members(loaded: Loaded) -> list[RunMember]:
    members = order.assemble(loaded)
    translation.require_exportable(members)
    notices: list[Notice] = [
        *loaded.notices,
        *(notice for member in members for notice in member.notices),
    ]
    for notice in notices:
        (pulumi.warn if notice.level == "warning" else pulumi.info)(str(notice))
    return members


def _upgrade_hazards(member: RunMember) -> set[str]:
    """Those that a newer moorage could raise for this manifest."""
    own = registry.get(member.identity.kind).hazards
    types = (*own, CHANGED_DEFAULT) if member.blueprint.defaults else own
    return {one.name for one in types if one.comes_with_upgrade}


def _stop_at_upgrade_hazards(
    members: Sequence[RunMember], plans: Sequence[InstallationPlan], then: str = ""
) -> None:
    names = {member.identity: _upgrade_hazards(member) for member in members}
    lines = []
    for plan in plans:
        for hazard in (one for one in plan.refused if one.name in names.get(plan.identity, ())):
            lines += [f"{plan.identity}: {hazard.name}: {hazard.loss}", hazard.advice]
            if hazard.overridable:
                lines.append(f"  pulumi config set moorage:allow {plan.identity}:{hazard.name}")
    if lines:
        raise MoorageError("\n".join([*lines, then]).strip())


def _options() -> Options:
    return Options(allow=frozenset(configured("allow")))


def _require_nothing_switched(
    members: Sequence[RunMember], provider: Json
) -> list[pulumi.Resource]:
    """Reads the provider's cluster. One that cannot be read stops nothing: it may not exist yet."""
    if not (exposed := list(filter(_upgrade_hazards, members))):
        return []
    try:
        with provider_config.kubeconfig_of(provider) as kubeconfig:
            target = Target(kubeconfig=kubeconfig, context=provider["context"])
            engines = Engines(target, no_progress)
            plans = engines.cluster(engines.default_place()).hazards(exposed, _options())
    except MoorageError as problem:
        pulumi.warn(
            f"moorage could not compare its defaults with what runs: {problem}\nAfter an upgrade "
            "of moorage, `moorage plan --hazards-only` shows what this update would switch"
        )
    else:
        _stop_at_upgrade_hazards(exposed, plans)
    return []


def _require_defaults_as_exported(
    folder: Path, members: Sequence[RunMember], renderer: Renderer
) -> None:
    """An exported project runs whichever moorage is installed, and that may have other defaults."""
    silent = list(filter(_upgrade_hazards, members))
    exported = read_marker(folder).installations if silent else None
    identities = {member.identity for member in silent}
    if older := [one for one in exported or () if one.identity in identities]:
        plan = versions.against(older, silent, renderer, _options(), f"the export in {folder}")
        _stop_at_upgrade_hazards(silent, plan.installations, "Then export to this folder again")


def _provider_in(opts: pulumi.ResourceOptions | None) -> pulumi.ProviderResource | None:
    """The Kubernetes provider that the options give or inherit."""
    if opts is None:
        return None
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers
    for provider in (opts.provider, *(listed or ())):
        if provider and provider.package == "kubernetes":
            return provider
    return opts.parent.get_provider("kubernetes:core/v1:Namespace") if opts.parent else None


def _stack_input() -> StackInput:
    for bag in ("planton-cloud", "planton"):
        if content := pulumi.Config(bag).get("stack-input"):
            return parse_stack_input(content, f"config {bag}:stack-input")
    if content := os.environ.get("STACK_INPUT_YAML"):
        return parse_stack_input(content, "STACK_INPUT_YAML")
    if file := os.environ.get("STACK_INPUT_YAML_FILE"):
        return read_stack_input(file)
    raise MoorageError(
        "set the config planton:stack-input, STACK_INPUT_YAML or STACK_INPUT_YAML_FILE"
    )


@contextlib.contextmanager
def _step(name: str) -> Iterator[None]:
    try:
        yield
    except MoorageError as problem:
        raise pulumi.RunError(f"failed to {name}: {problem}") from None  # shown without a traceback
