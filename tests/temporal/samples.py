"""Manifests and paths that the Temporal tests share."""

import re

import pytest
import yaml

from moorage.base.objects import dig
from tests.support.manifests import manifest, notices, with_spec
from tests.support.paths import at

NEW, OLD = "1.6.0", "0.62.0"
both_charts = pytest.mark.parametrize("version", [NEW, OLD])

CONFIG = 'ConfigMap/t-config:data["config_template.yaml"]|config'
DEFAULT = f"{CONFIG}.persistence.datastores.default"
VISIBILITY = f"{CONFIG}.persistence.datastores.visibility"
DYNAMIC = 'ConfigMap/t-dynamic-config:data["dynamic_config.yaml"]|yaml'

LOGIN = {"secretRef": {"name": "db-login", "key": "pass"}}
DATABASE = {"host": "db.example.com", "username": "temporal", "password": LOGIN}
POSTGRESQL = {"database": {"backend": "postgresql", "externalDatabase": DATABASE}}
MYSQL = {"database": {"backend": "mysql", "externalDatabase": DATABASE}}
EXTERNAL_CASSANDRA = {"database": {"backend": "cassandra", "externalDatabase": DATABASE}}
CASSANDRA = {"database": {"backend": "cassandra"}}
EMBEDDED_POSTGRESQL = {"database": {"backend": "postgresql", "embedded": {"enabled": True}}}
SEARCH = {
    "externalElasticsearch": {"host": "es.example.com", "user": "elastic", "password": LOGIN},
    "enableMonitoringStack": False,
}
FRONTEND = {"ingress.frontend": {"enabled": True, "grpcHostname": "grpc.example.com"}}
WEB = {"ingress.webUi": {"enabled": True, "hostname": "ui.example.com"}}
INTERNODE = {"tls.internode": {"secretName": "inner", "serverName": "inner.example.com"}}
FRONTEND_TLS = {"tls.frontend": {"secretName": "outer", "serverName": "outer.example.com"}}
JWT = {"authorization.jwt": {"keySourceUris": ["https://id.example.com/keys"]}}
AUDIENCE = {"authorization.jwt.audience": "temporal"}
UI_LOGIN = {
    "authorization.uiLogin": {
        "providerUrl": "https://id.example.com",
        "clientId": "ui",
        "clientSecret": LOGIN,
    }
}


def temporal(*changes, version=NEW, namespace="ns", name="t", **metadata):
    """On an external PostgreSQL, unless the changes say otherwise."""
    spec = {"namespace": namespace, "createNamespace": True, "version": version}
    document = manifest("KubernetesTemporal", name, spec, **metadata)
    for change in (POSTGRESQL, *changes):
        document = with_spec(document, change)
    return document


def warnings(document):
    """Without the notes, of which every external SQL database gets one."""
    return "\n".join(line for line in notices(document).splitlines() if line.startswith("warning"))


def pod(component):
    return f"Deployment/t-{component}:spec.template.spec"


def container(component):
    return f"{pod(component)}.containers[0]"


def schema_job(version):
    return f"Job/{'t-schema' if version == NEW else 't-schema-1'}:spec.template.spec"


def variable(where, name):
    return f"{where}.env[name={name}].value"


def key_ref(where, name):
    return f"{where}.env[name={name}].valueFrom.secretKeyRef"


def names(objects, kind):
    return sorted(obj["metadata"]["name"] for obj in objects if obj["kind"] == kind)


def as_read_by(server, block):
    """A block of the config, once that server has made the choices that moorage left in it."""
    variable = r'(?:\(env "SERVICES"\)|\.Env\.SERVICES)'
    choice = "{{if eq " + variable + ' "(.*?)"}}(.*?){{else}}(.*?){{end}}'
    if isinstance(block, dict):
        return {key: as_read_by(server, value) for key, value in block.items()}
    if isinstance(block, list):
        return [as_read_by(server, item) for item in block]
    if isinstance(block, str) and (found := re.fullmatch(choice, block)):
        return found[2] if server == found[1] else found[3]
    return block


def rendered_tls(objects, server):
    """`global.tls` of the rendered config, as that server reads it."""
    texts = (dig(obj, "data", "config_template.yaml") for obj in objects)
    (text,) = filter(None, texts)
    # Only the chart's own actions have a space after the braces.
    config = yaml.safe_load(re.sub(r"\{\{ .*?\}\}", "TEMPLATE", text))
    return as_read_by(server, config["global"]["tls"])


def source_of(objects, pod_path, container_path, file):
    """The Secret and key that a container finds at this path."""
    folder, _, name = file.rpartition("/")
    volume = at(objects, f"{container_path}.volumeMounts[mountPath={folder}].name")
    secret = at(objects, f"{pod_path}.volumes[name={volume}].secret")
    return secret["secretName"], next(i["key"] for i in secret["items"] if i["path"] == name)
