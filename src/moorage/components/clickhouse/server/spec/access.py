"""Who may connect, from where, and how."""

from __future__ import annotations

from moorage.components.clickhouse.server.spec.values import (
    Grant,
    Identifier,
    PasswordType,
    Settings,
)
from moorage.components.shared import network_policy
from moorage.manifest.fields import Cidr, DnsLabel, ObjectName
from moorage.manifest.model import Model
from moorage.manifest.secret_value import SecretValue


class Login(Model):
    password_type: PasswordType = "plain"
    """What `password` holds: the password, or its hash in hex. With `none`, moorage sets none."""
    allow_no_password: bool = False
    """Consents to type `none`, with which any user but `default` has the password `default`."""
    grants: list[Grant] | None = None
    """Statements without TO, such as `GRANT SELECT ON db.*`. Left out is all, and [] nothing."""
    profile: Identifier | None = None
    """One of `profiles`, or ClickHouse's own `default` or `readonly`."""
    quota: Identifier | None = None
    """One of `quotas`."""
    networks: list[Cidr] | None = None
    """Where from, besides loopback and the servers. Defaults to anywhere, given a password."""
    settings: Settings = {}
    """Further entries of the user, such as access_management."""


class User(Login):
    name: Identifier
    """The login name."""
    password: SecretValue | None = None
    """Generated and kept in the Secret NAME-user-USER if left out."""


class Tls(Model):
    secret_name: ObjectName
    """A Secret with tls.crt and tls.key, and for a cluster the ca.crt that signed them."""
    keep_plain_ports: bool = False
    """Leave 8123 and 9000 open beside 8443 and 9440, while clients move over."""


class NetworkPolicy(network_policy.NetworkPolicy):
    allow_from: network_policy.Sources = network_policy.ANYONE
    """Who may reach the ports for clients: a list, or `anyone`. Its own pods always may."""
    allow_peers_from: network_policy.Sources = []
    """Who else may reach the Keeper and the interserver port, such as another installation."""
    operator_namespace: DnsLabel | None = None
    """Where the operator runs. It is looked up in the run's manifests, and then in the cluster."""
