"""The kinds of text and number in the model."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from moorage.manifest.fields import matches

ZOOKEEPER_PORT = 2181
CLUSTER_NAME = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"


def split_node(node: str) -> tuple[str, int]:
    """`host`, `host:port` or `[IPv6]:port`."""
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([-\w.]+))(?::([0-9]{1,5}))?", node, re.ASCII)
    port = int(match[3] or ZOOKEEPER_PORT) if match else 0
    if not match or not 0 < port < 65536:
        raise ValueError(f"{node!r} is not host, host:port or [IPv6]:port")
    return match[1] or match[2], port


def _node(node: str) -> str:
    split_node(node)
    return node


def _xml_text(text: str) -> str:
    if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", text):
        raise ValueError("holds a control character, which ClickHouse's XML files cannot")
    return text


def _statement(grant: str) -> str:
    if not re.match(r"\s*(GRANT|REVOKE)\s", grant, re.IGNORECASE):
        raise ValueError("must be a statement such as 'GRANT SELECT ON analytics.*'")
    return grant


Node = Annotated[str, AfterValidator(_node)]
XmlText = Annotated[str, AfterValidator(_xml_text)]
Grant = Annotated[XmlText, AfterValidator(_statement)]
# These become XML element names.
Identifier = Annotated[
    str, matches(r"[A-Za-z][-\w]*", "a name of letters, digits, '_' and '-'", 40)
]
SettingPath = Annotated[
    str, matches(r"[A-Za-z_][-\w.]*(/[A-Za-z_][-\w.]*)*", "a setting's name, with '/' for nesting")
]
Settings = dict[SettingPath, XmlText | list[XmlText]]
ClusterName = Annotated[
    str,
    matches(CLUSTER_NAME, "a name of lowercase letters, digits and '-'", 15),
]
KeeperPath = Annotated[str, matches(r"/|(/[-\w][-\w.]*)+", "a path such as /prod/events")]
Count = Annotated[int, Field(ge=1, le=999)]
KeeperCount = Annotated[
    Literal[1, 3, 5],
    BeforeValidator(lambda count: int(count) if count in ("1", "3", "5") else count),
]


FileName = Annotated[
    str,
    matches(r"((config|conf|users)\.d/)?\w[-\w.]*", "a file's name, such as config.d/kafka.xml"),
]
TemplateName = Annotated[str, matches(r"\w[-\w.:]*", "a template's name")]
VariableName = Annotated[str, matches(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name")]
CredentialsStep = Literal["none", "accepted", "sent", "required"]
PasswordType = Literal["plain", "sha256", "double_sha1", "none"]
