"""Where a Flux or Argo CD export will be found, and what goes into it."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from moorage.errors import MoorageError

UNKNOWN_REPOSITORY = "https://git.example.com/your/repository.git"
_NAME = r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?"
_SOURCE_KINDS = ("GitRepository", "OCIRepository", "Bucket")


@dataclass(frozen=True, kw_only=True)
class GitOps:
    """The options of `export("flux")` and `export("argocd")`."""

    guard: bool = False
    """Add admission policies, by which the cluster refuses the worst changes."""
    path: str | None = None
    """The folder's path in the repository. By default, its place in the checkout that it is in."""
    tool_namespace: str | None = None
    """Of the Kustomizations or Applications. By default `flux-system` or `argocd`."""
    source: str = "GitRepository/flux-system"
    """For Flux: the source that holds the folder, as `KIND/NAME`."""
    repo: str | None = None
    """For Argo CD: the repository's address. By default, the checkout's `origin`."""
    revision: str = "HEAD"
    """For Argo CD: the branch or tag to follow."""
    project: str = "default"
    """For Argo CD: the Applications' project."""

    def __post_init__(self) -> None:
        if not re.fullmatch(f"({'|'.join(_SOURCE_KINDS)})/{_NAME}", self.source):
            raise MoorageError(f"--source must be KIND/NAME, with {' or '.join(_SOURCE_KINDS)}")
        for flag, name in (("--tool-namespace", self.tool_namespace), ("--project", self.project)):
            if name is not None and not re.fullmatch(_NAME, name):
                raise MoorageError(f"{flag} must be a name of lower-case letters, digits and '-'")
        path = PurePosixPath(self.path or ".")
        if path.is_absolute() or ".." in path.parts:
            raise MoorageError("--path must lead down from the repository's root, as clusters/prod")
        if self.repo and self.repo != _without_login(self.repo):
            raise MoorageError("--repo holds a login. Give that to Argo CD, and leave it out here")

    def completed(self, folder: Path) -> GitOps:
        """With what the checkout around `folder` says in place of what was left out."""
        folder = folder.resolve()
        root = checkout_of(folder)
        origin = _origin(root) if root and not self.repo else ""
        return replace(
            self,
            path=self.path or folder.relative_to(root or folder.parent).as_posix(),
            repo=self.repo or _without_login(origin) or UNKNOWN_REPOSITORY,
        )

    def path_of(self, *names: str) -> str:
        return str(PurePosixPath(self.path or ".", *names))


def checkout_of(folder: Path) -> Path | None:
    return next((one for one in (folder, *folder.parents) if (one / ".git").exists()), None)


def _origin(root: Path) -> str:
    command = ["git", "-C", str(root), "config", "--get", "remote.origin.url"]
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    except FileNotFoundError:
        return ""


def _without_login(address: str) -> str:
    """A CI job's `origin` often holds its token. SSH's user is no secret, and is needed."""
    return re.sub(r"^(https?://).*@", r"\1", address, flags=re.IGNORECASE)
