"""`tls`: for clients, for queries between servers, and for replication."""

from __future__ import annotations

from collections.abc import Iterator

from moorage.base.objects import Json, Ref
from moorage.blueprint import NeededObject
from moorage.components.clickhouse.server.layout import ClickHouse
from moorage.components.clickhouse.server.spec import ClickHouseSpec
from moorage.components.clickhouse.server.spec.values import Settings

# By the names that the operator gives the container's ports.
PLAIN_PORTS = {"http": 8123, "tcp": 9000}
SECURE_PORTS = {"https": 8443, "secureclient": 9440}
SETTINGS: Settings = {"https_port": "8443", "tcp_port_secure": "9440"}
FILE = "config.d/moorage-tls.xml"
MOUNT = {"name": "moorage-tls", "mountPath": "/etc/clickhouse-tls", "readOnly": True}

# A file, since the operator would read a removed port under `settings` as its number. The system's
# authorities stay trusted, because S3 and other services are reached with the same client settings.
_XML = """\
<clickhouse>
  <interserver_http_port remove="1"/>
  <interserver_https_port>9009</interserver_https_port>
  <openSSL>
    <server>
      <certificateFile>{folder}/tls.crt</certificateFile>
      <privateKeyFile>{folder}/tls.key</privateKeyFile>
      <verificationMode>none</verificationMode>
      <disableProtocols>sslv2,sslv3,tlsv1,tlsv1_1</disableProtocols>
    </server>
    <client>{authority}
      <loadDefaultCAFile>true</loadDefaultCAFile>
      <verificationMode>strict</verificationMode>
      <invalidCertificateHandler><name>RejectCertificateHandler</name></invalidCertificateHandler>
    </client>
  </openSSL>
</clickhouse>
"""


def client_ports(spec: ClickHouseSpec) -> dict[str, int]:
    """The first two are the ones to use, for HTTP and for the native protocol."""
    if spec.tls is None:
        return PLAIN_PORTS
    return SECURE_PORTS | (PLAIN_PORTS if spec.tls.keep_plain_ports else {})


def cluster_fields(spec: ClickHouseSpec) -> Json:
    if spec.tls is None:
        return {}
    return {"secure": "yes", "insecure": "yes" if spec.tls.keep_plain_ports else "no"}


def files(spec: ClickHouseSpec) -> dict[str, str]:
    folder = MOUNT["mountPath"]
    authority = f"\n      <caConfig>{folder}/ca.crt</caConfig>" if spec.cluster.is_enabled else ""
    return {FILE: _XML.format(folder=folder, authority=authority)} if spec.tls else {}


def volumes(spec: ClickHouseSpec) -> list[Json]:
    if spec.tls is None:
        return []
    return [{"name": MOUNT["name"], "secret": {"secretName": spec.tls.secret_name}}]


def authority_volumes(spec: ClickHouseSpec) -> list[Json]:
    """For a client: without the private key, and empty if the Secret has no ca.crt."""
    only = {"items": [{"key": "ca.crt", "path": "ca.crt"}], "optional": True}
    return [volume | {"secret": volume["secret"] | only} for volume in volumes(spec)]


def service_template(spec: ClickHouseSpec) -> Json | None:
    """The operator's own Service has only the plain ports."""
    ports = [{"name": name, "port": port} for name, port in client_ports(spec).items()]
    service = {"type": "ClusterIP", "clusterIP": "None", "ports": ports}
    return {"name": "clickhouse-service", "spec": service} if spec.tls else None


def needs(manifest: ClickHouse) -> Iterator[NeededObject]:
    if tls := manifest.spec.tls:
        keys = ("tls.crt", "tls.key", *(["ca.crt"] if manifest.spec.cluster.is_enabled else []))
        secret = Ref("v1", "Secret", tls.secret_name, manifest.namespace)
        yield NeededObject(secret, "spec.tls.secretName", keys)
