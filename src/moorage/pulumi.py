"""moorage inside a Pulumi program. Needs the `pulumi` extra."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from moorage.engines.pulumi import require_sdks

require_sdks()

import pulumi

from moorage.base.notices import Notice, note
from moorage.base.objects import Ref
from moorage.blueprint.general_hazards import CHANGED_DEFAULT
from moorage.blueprint.member import RunMember
from moorage.charts.rendering import Renderer
from moorage.engines import translation
from moorage.engines.base import DEFAULT_TIMEOUT, Options
from moorage.engines.pulumi import late_values, provider_config
from moorage.engines.pulumi.late_values import text
from moorage.engines.pulumi.resources import COMPONENT_TYPE, Installation, Settings
from moorage.errors import MoorageError
from moorage.exports.folder import read_marker
from moorage.loading import Loaded, Source, load
from moorage.loading.planton.stack_input import StackInput, parse_stack_input, read_stack_input
from moorage.run import order
from moorage.run.compare import versions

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
    """Declares a manifest's resources. It compares nothing with the cluster.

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
        *(notice for member in members for notice in _defaults_taken(member)),
    ]
    for notice in notices:
        (pulumi.warn if notice.level == "warning" else pulumi.info)(str(notice))
    return members


def _defaults_taken(member: RunMember) -> Iterator[Notice]:
    """Where protection then stops the update, Pulumi's own advice is to remove the protection."""
    for default in member.blueprint.defaults:
        message = f"is left out, so it is {default.value}, whatever may run already"
        fix = "Write it out. `moorage plan --hazards-only` gives the line that keeps what runs"
        yield member.manifest.locate(note(default.field, message, fix))


def _require_defaults_as_exported(
    folder: Path, members: Sequence[RunMember], renderer: Renderer
) -> None:
    """An exported project runs whichever moorage is installed, and that may have other defaults."""
    silent = [member for member in members if member.blueprint.defaults]
    exported = read_marker(folder).installations if silent else None
    identities = {member.identity for member in silent}
    if older := [one for one in exported or () if one.identity in identities]:
        plan = versions.against(older, silent, renderer, Options(), f"the export in {folder}")
        if changed := [
            f"{item.identity}: {hazard.name}: {hazard.loss}\n{hazard.advice}"
            for item in plan.installations
            for hazard in item.refused
            if hazard.name == CHANGED_DEFAULT.name
        ]:
            raise MoorageError("\n".join([*changed, "Then export to this folder again"]))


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
