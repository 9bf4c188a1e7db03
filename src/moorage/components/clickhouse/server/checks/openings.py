"""What a manifest leaves open without saying that it means to. Patches count too."""

from __future__ import annotations

import re
from collections.abc import Iterator

from moorage.base.objects import Json
from moorage.blueprint import KubeObject, Opening
from moorage.components.clickhouse.server.build import logins
from moorage.components.clickhouse.server.build.secrets import ADMIN
from moorage.components.clickhouse.server.observed import Observed
from moorage.components.clickhouse.server.settings.files import as_read, open_users
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.shared import exposure

_DISK_TYPE = re.compile(r"storage_configuration/disks/([^/]+)/type")


def openings(
    spec: ClickHouseSpec, servers: Observed, balancer: KubeObject | None
) -> Iterator[Opening]:
    entries = servers.section("users")
    yield from _users(spec, entries)
    if not spec.allow_no_password:
        yield from _other_users(spec, servers)
    reach = exposure.patched_reach(balancer, spec.patches)
    yield from _ingress(spec, entries, servers.open_in_files, reach)
    if spec.backup and not spec.backup.allow_decrypted and (disks := _encrypted_disks(servers)):
        yield Opening(
            "spec.backup",
            f"writes the data of the encrypted disk {', '.join(disks)} to the bucket in clear",
            "Have the bucket encrypt it, and set spec.backup.allowDecrypted: true",
        )


def _users(spec: ClickHouseSpec, entries: Json) -> Iterator[Opening]:
    listed = [(f"spec.users[{index}]", one.name, one) for index, one in enumerate(spec.users)]
    for path, name, login in (("spec.defaultUser", ADMIN, spec.default_user), *listed):
        if not (login.allow_no_password or logins.has_password(entries, name)):
            result = "no password" if name == ADMIN else "the operator's password, `default`"
            yield Opening(
                f"{path}.passwordType",
                f"is none, so {name} logs in with {result}",
                f"Remove it to get a generated password. Or set {path}.allowNoPassword: true",
            )


def _other_users(spec: ClickHouseSpec, servers: Observed) -> Iterator[Opening]:
    listed = {ADMIN: spec.default_user, **{one.name: one for one in spec.users}}
    consent = "Or set spec.allowNoPassword: true"
    for name in sorted(logins.with_stock_password(servers.section("users")) - listed.keys()):
        yield Opening(
            "spec.patches",
            f"lets {name} log in with the operator's password, `default`",
            f"Add {name} to spec.users to get a generated password. {consent}",
        )
    chosen = {name for name, login in listed.items() if login.allow_no_password}
    for name in sorted(servers.open_in_files - chosen):
        yield Opening(
            "spec.files" if name in open_users(spec.files) else "spec.patches",
            f"lets {name} log in with no password",
            f"Take {name} out of the file: a user in spec.users gets a password. {consent}",
        )


def _ingress(
    spec: ClickHouseSpec, entries: Json, in_files: set[str], reach: exposure.Reach
) -> Iterator[Opening]:
    ingress = spec.ingress
    # Any network counts, since a balancer may give its clients a node's address.
    remote = {key.partition("/")[0] for key in entries if "/networks/" in key}
    unguarded = sorted(in_files | {one for one in remote if not logins.has_password(entries, one)})
    if unguarded and reach.is_public:
        fix = f"Give {', '.join(unguarded)} a password, or set spec.ingress.sourceRanges"
        yield from ingress.anonymous("spec.ingress", fix)
    is_plain = not spec.tls or spec.tls.keep_plain_ports
    if is_plain and reach.crosses_the_internet:
        fix = "Remove spec.tls.keepPlainPorts" if spec.tls else "Set spec.tls"
        fix += ", or keep the balancer private with sourceRanges or your cloud's annotation"
        yield from ingress.plain_text("spec.ingress", "passwords", fix)


def _encrypted_disks(servers: Observed) -> list[str]:
    read = (as_read({}, host.settings, host.files) for host in servers.hosts)
    keys = (key for found in read for key, value in found.items() if value == "encrypted")
    return sorted({match[1] for match in map(_DISK_TYPE.fullmatch, keys) if match})
