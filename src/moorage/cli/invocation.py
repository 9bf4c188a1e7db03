"""The flags that commands share, such as which manifests and which cluster, as one parameter."""

import functools
import inspect
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import moorage
from moorage.base.notices import Notice, no_effect
from moorage.cli import flags
from moorage.cli.progress import ProgressDisplay
from moorage.errors import MoorageError

if TYPE_CHECKING:
    from moorage.api.options import Changing, Locking, Waiting
    from moorage.loading import Loaded
    from moorage.run.targets import Target

_CLUSTER_FLAGS = ("kubeconfig", "context", "sandbox", "engine", "stack")
# A command has these only if it asks for them.
WAITING = ("timeout",)
LOCKING = (*WAITING, "lock_timeout")
CHANGING = ("yes", "allow", *LOCKING)


@dataclass(kw_only=True)
class Invocation:
    paths: flags.Paths = None
    files: flags.Files = None
    stack_input: flags.StackInput = None
    overlays: flags.Overlays = None
    sets: flags.Sets = None
    only: flags.Only = None
    namespace: flags.Namespace = None
    kubeconfig: flags.Kubeconfig = None
    context: flags.Context = None
    sandbox: flags.UseSandbox = False
    engine: flags.Engine = None
    stack: flags.Stack = None
    verbose: flags.Verbose = False
    yes: flags.Yes = False
    allow: flags.Allow = None
    timeout: flags.Timeout = 900
    lock_timeout: flags.LockTimeout = 300
    progress: ProgressDisplay = field(default_factory=ProgressDisplay, init=False)

    @property
    def target(self) -> "Target":
        from moorage.run.targets import Target

        return Target(
            kubeconfig=self.kubeconfig,
            context=self.context,
            sandbox=self.sandbox,
            engine=self.engine,
            stack=self.stack,
        )

    @property
    def waiting(self) -> "Waiting":
        return {"timeout": self.timeout, "progress": self.progress}

    @property
    def locking(self) -> "Locking":
        return {**self.waiting, "lock_timeout": self.lock_timeout}

    @property
    def changing(self) -> "Changing":
        return {**self.locking, "allow": self.allow or ()}

    @property
    def names_manifests(self) -> bool:
        return bool(
            self.paths or self.files or self.stack_input or self.overlays or self.sets or self.only
        )

    @property
    def as_typed(self) -> str:
        """The arguments that give these manifests. A value of --set may be a secret."""
        words = [*(self.paths or ()), *(self.files or ())]
        words += [word for file in self.overlays or () for word in ("--overlay", file)]
        words += [word for name in self.only or () for word in ("--only", name)]
        words += ["--namespace", self.namespace] if self.namespace else []
        for path, _, value in (one.partition("=") for one in self.sets or ()):
            words += ["--set", f"{path}={value if path.lower().endswith('version') else '...'}"]
        return shlex.join(words)

    def _recorded(self, name: str) -> Any:
        return moorage.recorded(name, self.target, namespace=self.namespace, progress=self.progress)

    def load(self, *, recorded_too: bool = False, offline: bool = False) -> "Loaded":
        """With `recorded_too`, KIND/NAME stands for the manifest in that installation's record.

        An `offline` command takes the cluster's flags, so that a script can pass the same ones to
        every command. The notices say that they do nothing there.
        """
        from moorage.loading import load

        sources: list[Any] = []
        for path in (*(self.paths or ()), *(self.files or ())):
            if (
                recorded_too
                and re.fullmatch(r"[A-Za-z]+/[-a-z0-9]+", path)
                and not Path(path).exists()
            ):
                sources.append(self._recorded(path))
            elif re.fullmatch(r"([A-Z][A-Za-z]+/)?[-a-z0-9]{2,}", path) and not Path(path).exists():
                usage = (
                    "Name a file, a folder or KIND/NAME"
                    if recorded_too
                    else "This command needs the manifest's file"
                )
                raise MoorageError(f"there is no file or folder {path}. {usage}")
            else:
                sources.append(path)
        namespace = self.namespace
        if self.stack_input:
            from moorage.loading.planton.stack_input import read_stack_input

            given = read_stack_input(self.stack_input)
            if given.provider_config:
                raise MoorageError(
                    f"{self.stack_input} has a provider config, which only Pulumi reads. Remove "
                    "it and use --context"
                )
            sources.append(given.target)
            namespace = namespace or given.namespace
        if not sources:
            raise MoorageError("name a manifest file or a folder, or - for standard input")
        loaded = load(
            sources,
            overlays=self.overlays or (),
            sets=self.sets or (),
            namespace=namespace,
            only=self.only or (),
        )
        return replace(loaded, notices=(*self._unused_flags(loaded, offline), *loaded.notices))

    def _unused_flags(self, loaded: "Loaded", offline: bool) -> Iterator[Notice]:
        given = [name for name in _CLUSTER_FLAGS if getattr(self, name)]
        if offline:
            for name in given:
                yield no_effect(f"--{name}", "here, since this command uses no cluster")
            return
        from moorage.run.targets import AzureSpec

        if all(isinstance(one.spec, AzureSpec) for one in loaded):
            for name in given:
                if name != "sandbox":
                    yield no_effect(f"--{name}", "on manifests for Azure")
        elif self.stack and all((self.engine or one.metadata.engine) != "pulumi" for one in loaded):
            yield no_effect("--stack", "without --engine pulumi")


def with_invocation(
    *, without: tuple[str, ...] = (), also: tuple[str, ...] = ()
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Spreads a command's first parameter, an Invocation, into flags that Typer can see."""
    shared = [
        inspect.Parameter(
            item.name, inspect.Parameter.KEYWORD_ONLY, default=item.default, annotation=item.type
        )
        for item in fields(Invocation)
        if item.init
        and item.name not in without
        and (item.name in also or item.name not in CHANGING)
    ]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        own = [
            item.replace(kind=item.KEYWORD_ONLY)
            for item in list(inspect.signature(command).parameters.values())[1:]
        ]

        @functools.wraps(command)
        def spread(**given: Any) -> Any:
            invocation = Invocation(**{item.name: given.pop(item.name) for item in shared})
            if invocation.verbose:
                _log_to_stderr()
            with invocation.progress:
                return command(invocation, **given)

        parameters = [*shared, *own]
        spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        spread.__annotations__ = {item.name: item.annotation for item in parameters}
        del spread.__wrapped__
        return spread

    return decorate


def _log_to_stderr() -> None:
    import logging

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(relativeCreated)6d ms  %(message)s"))
    logger = logging.getLogger("moorage")
    logger.handlers = [handler]
    logger.setLevel(logging.DEBUG)
