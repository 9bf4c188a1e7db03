"""Runs Helm against the cluster, under our lock. Never rolls a release back."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from moorage.base.objects import Json, Ref, json_text
from moorage.blueprint import HelmRelease
from moorage.charts.helm import HelmError
from moorage.engines.kube.context import RunContext
from moorage.errors import MoorageError

ATTEMPTS = 8
_HELMS_LABELS = ("name", "owner", "status", "version", "createdAt", "modifiedAt")
_UPGRADE_FLAGS = (
    "--values=-",
    "--reset-values",
    "--server-side=true",
    "--force-conflicts",
    "--history-max=10",
    "--hide-notes",
    # The server validates each object strictly. Fetching its schemas would double Helm's time.
    "--disable-openapi-validation",
)


class HelmFailed(MoorageError):
    """Helm gave up on a release."""


def upgrade(
    run: RunContext,
    release: HelmRelease,
    values: Json,
    *,
    labels: Mapping[str, str],
    take_ownership: bool,
    amendments: Mapping[Ref, Json],
    prepare: Callable[[], None],
    watch: Callable[[], None],
) -> None:
    """Installs it if need be. `prepare` is called before each attempt, `watch` during it."""
    chart = run.cluster.renderer.store.get(release.chart)
    arguments = ["upgrade", "--install", release.name, str(chart.folder), *_UPGRADE_FLAGS]
    arguments += [f"--labels={key}={labels[key]}" for key in labels if key not in _HELMS_LABELS]
    if take_ownership:
        arguments.append("--take-ownership")
    _run(run, release.ref, arguments, json_text(values), amendments, prepare, watch)


def uninstall(run: RunContext, ref: Ref) -> None:
    _run(run, ref, ["uninstall", ref.name, "--ignore-not-found"], "", {}, run.check, run.check)


def _run(
    run: RunContext,
    ref: Ref,
    arguments: list[str],
    stdin: str,
    amendments: Mapping[Ref, Json],
    prepare: Callable[[], None],
    watch: Callable[[], None],
) -> None:
    from moorage.engines.kube.helm.relay import Relay  # a run with no changes needs no server

    timeout = max(1, round(run.options.timeout))
    arguments = [*arguments, f"--namespace={ref.namespace}", f"--timeout={timeout}s"]
    if run.sandbox:
        arguments.append("--no-hooks")
    for attempt in range(1, ATTEMPTS + 1):
        prepare()
        run.check()
        relay = Relay(run, amendments)
        try:
            with relay.serving() as environment:
                helm = run.cluster.renderer.helm
                helm.run(arguments, stdin=stdin, cluster=environment, watch=watch)
            return
        except HelmError as problem:
            run.check()
            if attempt == ATTEMPTS or not relay.passed_on_a_fault:
                raise HelmFailed(f"Helm failed on release {ref.name}: {problem}") from None
        run.options.pause(0.5 * attempt)
