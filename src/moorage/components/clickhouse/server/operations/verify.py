"""Proves that rows reach every replica, that the users can log in, and that strangers cannot.

It reads the installation as its patches leave it, since those may add servers and users.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from moorage.base.objects import Json, compact, dig
from moorage.blueprint.operations import Await, RunJob, Skipped, VerifyStep
from moorage.components.clickhouse.server import programs
from moorage.components.clickhouse.server.build import logins, network, pods, tls
from moorage.components.clickhouse.server.build.secrets import ADMIN
from moorage.components.clickhouse.server.layout import ClickHouse, Layout
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.operations import client
from moorage.components.shared import network_policy, script_jobs

_RESOURCES = {
    "requests": {"cpu": "50m", "memory": "128Mi"},
    "limits": {"cpu": "1", "memory": "512Mi"},
}
# ClickHouse's error codes. It refuses a wrong address just as it does a wrong password.
_REFUSED, _NOT_ALLOWED = ("516", "194"), ("497", "164")


@dataclass(frozen=True)
class _User:
    name: str
    password: Json
    """As a container's variable takes it."""
    may_be_refused: bool
    may_lack_rights: bool


def checks(
    manifest: ClickHouse, layout: Layout, servers: Observed, policy: Json
) -> Iterator[VerifyStep]:
    """`policy` is the Keepers' if it has any, or else the servers'."""
    yield from _as_users(manifest, servers)
    first = servers.hosts[0].service
    host, port = (
        layout.nodes[0] if layout.keepers else (first, network.interserver_ports(servers)[0])
    )
    if network.admits(policy, port, manifest.namespace, manifest.spec.pods.labels):
        return  # a Job here is no stranger to it
    is_open = network.wanted(manifest.spec).allow_from == network_policy.ANYONE
    control = client.first_address(servers) if is_open else ""
    command = network_policy.enforcement_command(f"{host}:{port}", control)
    yield network_policy.enforcement_check(_job(manifest, servers, "network", {"command": command}))


def _as_users(manifest: ClickHouse, servers: Observed) -> Iterator[VerifyStep]:
    entries = servers.section("users")
    names = dict.fromkeys([ADMIN, *(key.partition("/")[0] for key in entries if "/" in key)])
    unknown = {name: why for name in names if (why := _why_unknown(entries, name))}
    users = [_user(entries, name) for name in names if name not in unknown]
    title = (
        "a row written to each replica is read from every replica of its shard"
        if servers.nodes
        else "a row is written to each server, and read back"
    )
    if users:
        writer = min(users, key=lambda user: (user.may_lack_rights, user.may_be_refused))
        yield RunJob(title, _client_job(manifest, servers, "rows", [writer]))
        title = f"{', '.join(user.name for user in users)} can log in to every server"
        yield RunJob(title, _client_job(manifest, servers, "logins", users))
    else:
        yield _skip(title, "there is no user that a Job can log in as")
    yield from (_skip(f"{name} can log in", why) for name, why in unknown.items())


def _skip(title: str, reason: str) -> Await:
    return Await(title, lambda cluster: Skipped(reason))


def _why_unknown(entries: Json, name: str) -> str:
    """Why a Job cannot even try. Empty if it can."""
    key, value = next(iter(logins.password_entries(entries, name).items()), ("", None))
    if key.endswith("_hex"):
        return "only the hash of its password is known"
    if key != "password" or not dig(value, "valueFrom", "secretKeyRef"):
        proofs = tuple(f"{name}/{proof}" for proof in logins.OTHER_PROOFS)
        if key or name != ADMIN or any(entry.startswith(proofs) for entry in entries):
            return "moorage does not manage its password"
    if not any(entry.startswith(f"{name}/networks/") for entry in entries):
        return "it may connect only from the servers"
    return ""


def _user(entries: Json, name: str) -> _User:
    password = entries.get(f"{name}/password")
    networks = entries.get(f"{name}/networks/ip")
    is_open = isinstance(networks, list) and set(logins.ANYWHERE) <= set(networks)
    limits = tuple(f"{name}/{key}" for key in ("grants", "profile", "allow_databases"))
    return _User(
        name,
        password or {"value": ""},
        may_be_refused=not (is_open and password),  # a file may give `default` one
        may_lack_rights=any(entry.startswith(limits) for entry in entries),
    )


def _variables(servers: Observed, users: Sequence[_User]) -> Iterator[Json]:
    plain = client.variables(servers) | {
        "KEEPER_PATH": f"/clickhouse/moorage-verify-{servers.ref.namespace}-{servers.ref.name}",
        "USERS": str(len(users)),
    }
    for number, user in enumerate(users):
        codes = _REFUSED * user.may_be_refused + _NOT_ALLOWED * user.may_lack_rights
        plain |= {f"USER_{number}": user.name, f"EXCUSE_{number}": "|".join(codes)}
        yield {"name": f"PASSWORD_{number}", **user.password}
    yield from ({"name": name, "value": value} for name, value in plain.items())


def _client_job(
    manifest: ClickHouse, servers: Observed, purpose: str, users: Sequence[_User]
) -> Json:
    container = {
        "command": script_jobs.command(programs, f"{purpose}.sh"),
        "env": list(_variables(servers, users)),
        "volumeMounts": [tls.MOUNT] if manifest.spec.tls else None,
    }
    labels, volumes = network.check_labels(servers.ref.name), tls.authority_volumes(manifest.spec)
    return _job(manifest, servers, purpose, compact(container), labels, volumes)


def _job(
    manifest: ClickHouse,
    servers: Observed,
    purpose: str,
    own: Json,
    labels: Json | None = None,
    volumes: Sequence[Json] = (),
) -> Json:
    usual = {"name": "verify", "image": client.image(manifest, servers), "resources": _RESOURCES}
    template = script_jobs.pod(
        manifest,
        manifest.spec.pods,
        [usual | own],
        user=pods.USER,
        group=pods.USER,
        labels=labels or {},
        fields=client.pod_fields(servers) | compact({"volumes": volumes}),
    )
    return script_jobs.job(manifest, f"{servers.ref.name}-verify-{purpose}", template).body
