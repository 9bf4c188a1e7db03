"""Resolves a cluster and an identity by kubectl's rules."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from moorage.base.objects import Json, dig
from moorage.charts.documents import read_yaml
from moorage.errors import MoorageError

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_MAX_BYTES = 64 * 2**20
_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_NO_CLUSTER = "Pass --kubeconfig, or try it without a cluster with --sandbox"


@dataclass(frozen=True)
class Connection:
    context: str
    files: tuple[str, ...]
    cluster: Json = field(repr=False)
    user: Json = field(repr=False)
    user_name: str = ""
    user_file: str = ""
    """The kubeconfig that defines the user, and takes its renewed tokens."""

    @property
    def server(self) -> str:
        server = str(self.cluster["server"]).rstrip("/")
        return server if "://" in server else f"https://{server}"


def insists_on_terminal(user: Json) -> bool:
    """Whether Go's client would refuse this user's plugin in a program that has no terminal."""
    return bool(dig(user, "exec", "interactiveMode") == "Always")


class Kubeconfig:
    """Several files merge, and the first to set something wins."""

    def __init__(self, given: str | os.PathLike[str] | None) -> None:
        listed = os.fspath(given or os.environ.get("KUBECONFIG") or "~/.kube/config")
        paths = [Path(name).expanduser().absolute() for name in listed.split(os.pathsep) if name]
        self.listed = listed
        self.files = tuple(str(path) for path in paths if path.exists())
        self.may_run_in_pod = not given
        self.current = ""
        self.entries: dict[str, dict[str, Json]] = {"cluster": {}, "user": {}, "context": {}}
        self._user_files: dict[str, str] = {}
        for file in self.files:
            self._merge(Path(file))

    def _merge(self, file: Path) -> None:
        try:
            with file.open("rb") as stream:
                content = stream.read(_MAX_BYTES + 1)
            if len(content) > _MAX_BYTES:
                raise MoorageError(f"the kubeconfig {file} is larger than the limit of 64 MiB")
            config: Json = next(iter(read_yaml(content, f"the kubeconfig {file}")), {})
            self.current = self.current or str(config.get("current-context") or "")
            for section, entries in self.entries.items():
                for entry in config.get(f"{section}s") or ():
                    entries.setdefault(
                        str(entry["name"]), _anchored(entry.get(section) or {}, file)
                    )
            self._user_files = dict.fromkeys(self.entries["user"], str(file)) | self._user_files
        except OSError as problem:
            raise MoorageError(
                f"the kubeconfig {file} cannot be read: {problem.strerror}"
            ) from None
        except (AttributeError, KeyError, TypeError):
            raise MoorageError(f"{file} is not a kubeconfig") from None

    def connection(self, context: str) -> Connection:
        name = context or self.current
        contexts = self.entries["context"]
        if not name and (inside := self._inside_pod()):
            return inside
        if not self.files:
            raise MoorageError(f"there is no kubeconfig at {self.listed}. {_NO_CLUSTER}")
        if name not in contexts:
            cause = f"has no context {name!r}" if name else "has no current context"
            fix = f"Choose one with --context: {', '.join(contexts)}" if contexts else _NO_CLUSTER
            raise MoorageError(f"the kubeconfig {self.listed} {cause}. {fix}")
        cluster = self.entries["cluster"].get(str(contexts[name].get("cluster")), {})
        if not cluster.get("server"):
            raise MoorageError(f"context {name!r} of {self.listed} names no cluster with a server")
        user_name = str(contexts[name].get("user"))
        user, file = self.entries["user"].get(user_name, {}), self._user_files.get(user_name, "")
        return Connection(name, self.files, cluster, user, user_name, file)

    def _inside_pod(self) -> Connection | None:
        host = os.environ.get("KUBERNETES_SERVICE_HOST")
        if not (self.may_run_in_pod and host and (_SERVICE_ACCOUNT / "token").exists()):
            return None
        port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
        cluster = {
            "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
            "certificate-authority": str(_SERVICE_ACCOUNT / "ca.crt"),
        }
        return Connection("in-cluster", (), cluster, {"tokenFile": str(_SERVICE_ACCOUNT / "token")})


def _anchored(entry: Json, file: Path) -> Json:
    """Relative paths are relative to the file that holds them."""
    entry = entry | {key: str(file.parent / entry[key]) for key in _FILE_KEYS if entry.get(key)}
    if os.sep in (command := dig(entry, "exec", "command", default="")):
        entry["exec"] = entry["exec"] | {"command": str(file.parent / command)}
    return entry
