"""One installation's Pulumi stack, through the Automation API."""

from __future__ import annotations

import contextlib
import json
import os
import re
import secrets
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs
from pulumi import automation

from moorage.base import tools
from moorage.base.objects import Json, dig, digest
from moorage.blueprint import Identity
from moorage.errors import MoorageError
from moorage.results import Progress

_one_at_a_time = threading.Lock()  # an inline program keeps its settings in the process


def _local_backend(folder: Path) -> dict[str, str]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    environment = {"PULUMI_BACKEND_URL": f"file://{folder}"}
    if not {"PULUMI_CONFIG_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE_FILE"} & os.environ.keys():
        with contextlib.suppress(FileExistsError), (folder / "passphrase").open("x") as file:
            file.write(secrets.token_urlsafe())
        environment["PULUMI_CONFIG_PASSPHRASE_FILE"] = str(folder / "passphrase")
    return environment


def _has_own_backend() -> bool:
    home = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
    with contextlib.suppress(OSError, ValueError):
        current = json.loads((home / "credentials.json").read_bytes()).get("current") or ""
        # Using our own backend can make Pulumi note it down as the current one.
        is_ours = re.fullmatch(r"file://.*/moorage[-/]pulumi", current)
        if current and not is_ours:
            return True
    return bool({"PULUMI_BACKEND_URL", "PULUMI_ACCESS_TOKEN"} & os.environ.keys())


@dataclass(frozen=True)
class StackName:
    project: str
    stack: str

    @classmethod
    def of(cls, identity: Identity, given: str) -> StackName:
        """A project for each installation, so that applying one manifest never removes another."""
        *owner, stack = given.split("/")
        if len(owner) == 2:
            return cls(owner[1], given)
        project = f"moorage-{identity.kind.removeprefix('Kubernetes').lower()}-{identity.name}"[:90]
        return cls(f"{project}-{digest(identity.namespace)[:6]}", "/".join((*owner, stack)))


def default_stack(context: str) -> str:
    """Each cluster has its own state."""
    safe = re.sub(r"[^-\w.]", "-", context, flags=re.ASCII)
    return safe if safe == context and len(safe) < 90 else f"{safe[-80:]}-{digest(context)[:6]}"


class Workspace:
    def __init__(self, sandbox_folder: Path | None, progress: Progress) -> None:
        program = Path(tools.locate("pulumi", tools.PULUMI, progress))
        self._command = automation.PulumiCommand(
            root=str(program.parents[1]) if program.parent.name == "bin" else None
        )
        self._environment = {"PULUMI_SKIP_UPDATE_CHECK": "true"}
        if sandbox_folder:  # its state goes when the sandbox does
            self._environment |= _local_backend(sandbox_folder / "moorage-pulumi")
        elif not _has_own_backend():
            self._environment |= _local_backend(platformdirs.user_data_path("moorage") / "pulumi")

    @contextlib.contextmanager
    def open(
        self, name: StackName, program: Callable[[], None] = lambda: None, *, create: bool = False
    ) -> Iterator[automation.Stack | None]:
        """None if there is no such stack, and none is to be made."""
        with _one_at_a_time, tempfile.TemporaryDirectory() as folder:
            options = automation.LocalWorkspaceOptions(
                work_dir=folder, env_vars=self._environment, pulumi_command=self._command
            )
            select = automation.create_or_select_stack if create else automation.select_stack
            try:
                try:
                    stack = select(name.stack, name.project, program, opts=options)
                except automation.StackNotFoundError:
                    stack = None
                yield stack
            except automation.CommandError as failure:
                raise MoorageError(
                    f"Pulumi failed on the stack {name.project}/{name.stack}: {_cause(failure)}"
                ) from None


def _cause(failure: automation.CommandError) -> str:
    lines = [line.strip() for line in str(failure).splitlines()]
    errors = [
        line.removeprefix("stderr: ") for line in lines if re.match(r"(stderr: )?(error:|\*)", line)
    ]
    return "\n".join(dict.fromkeys(errors or lines[-5:]))


def resources_of(stack: automation.Stack) -> list[Json]:
    return list(dig(stack.export_stack().deployment, "resources", default=[]))


def unprotect(stack: automation.Stack) -> None:
    """Once our own hazard check has passed."""
    state: Any = stack.export_stack()
    protected = [
        item for item in dig(state.deployment, "resources", default=[]) if item.get("protect")
    ]
    for resource in protected:
        del resource["protect"]
    if protected:
        stack.import_stack(state)


def set_output(stack: automation.Stack, type_: str, key: str, value: Any) -> None:
    """On the component of that type, for what is known only after an update."""
    state: Any = stack.export_stack()
    for resource in dig(state.deployment, "resources", default=[]):
        if resource["type"] == type_:
            resource.setdefault("outputs", {})[key] = value
    stack.import_stack(state)
