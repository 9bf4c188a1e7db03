"""Whether a name announces a credential, and whether the value beside it can be one."""

from __future__ import annotations

import re
from functools import lru_cache

HIDDEN = "(hidden)"


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORDS = re.compile(r"[A-Z]{2,}+(?![a-z])|[A-Z]?[a-z]++|[A-Z]")
# These count at the end of a word too, as in PGPASSWORD.
_ENDINGS = ("password", "passwords", "passwd", "passphrase", "token", "secret")
_ENDINGS_OF_KEYS = ("apikey", "accesskey", "secretkey", "privatekey", "authkey", "keydata")
_CREDENTIALS = _set("pass pw pwd pat salt pepper credential credentials creds dsn tokens secrets")
# After a credential's word, these make the name say something about it, as in tokenFile.
_ABOUT = _set("""
    name names namespace ref refs id ids arn file files filename path paths dir directory folder
    mount volume url uri uris endpoint host port address region type types kind mode method format
    provider source backend engine store manager helper process driver class plugin command cmd
    policy role scope scopes audience issuer claim header field label labels annotation annotations
    selector prefix suffix pattern regex template env var variable algorithm alg codec version
    revision checksum length size bits count limit ttl timeout interval duration lifetime expiry
    expiration period age days seconds rotation enabled disabled required optional cache vault
    stdin prompt delimiter separator xml yaml yml conf cfg ini toml sh sql py
""")
# What a key or a token is for, where it opens nothing.
_OPEN = _set("""
    public pub cache partition partitioning shard sharding sort sorting primary foreign unique
    custom routing topology label tag taint toleration annotation selector idempotency dedup
    deduplication group row hash index lookup object host config metadata
""")
# In a chart's values, most keys are keys of a map and most secrets name a Secret. These are not.
_KEYS = _set("""
    access account api app application auth client encryption license licence master private
    secret shared signing ssh storage
""")
_SECRETS = _set("api app client consumer cookie hmac jwt oauth session shared signing webhook")
_NAMED_SECRETS = _set("existing pull from tls ssl cert ca")
_CONTENT = _set("data hex pem b base material")

_NO_VALUE = _set(
    "0 1 true false yes no on off none null auto accepted sent required optional "
    f"_remove_ _removed_ {HIDDEN} (redacted)"
)
_METHODS = _set("""
    basic bearer digest ldap oidc oauth oauth2 jwt mtls tls iam kerberos cephx password token
    required optional enabled disabled anonymous trust peer md5 scram-sha-256
""")
_REFERENCE = re.compile(r"\{\{|\$[{(]|\$[A-Z0-9_]++$|\{\w++\}$|vault:|op://")
_PATH = re.compile(
    r"(~|\.\.?|\$\w++)?(/[-\w.@]++)++/?|([-\w.]++/)*+[-\w]++\.(key|pem|crt|json|p12|jks|keytab)"
)
# Text that only looks like a path: base64, or one word after a slash that is no plain name.
_RANDOM = re.compile(
    r"(?=.*[A-Z])(?=.*[a-z])(?=.*[0-9])[A-Za-z0-9/]{16,}|/(?=.*[A-Z0-9])[-\w@]{6,}"
)
_PROXY_LOGIN = re.compile(r"[^\s:/@]++:(?![/{$])[^\s@]++@\S++")
_URL = re.compile(r"[a-z][-+a-z0-9]*+://\S*+")
_AMOUNT = re.compile(r"-?[0-9]{1,5}(\.[0-9]+)?(ms|[smhd]|[KMG]i)?")
_OBJECT_NAME = re.compile(r"[a-z0-9][-a-z0-9./]*+")


def is_identifier(value: object) -> bool:
    """An ARN names a role or a secret, and opens neither."""
    return (
        isinstance(value, str) and re.fullmatch(r"arn:aws[-\w]*:[-\w:/+=,.@*]+", value) is not None
    )


def is_literal(value: str) -> bool:
    """Not a switch, a mask, a template, a variable or a file's path."""
    if not value or value.lower() in _NO_VALUE or _REFERENCE.match(value) or is_identifier(value):
        return False
    return not _PATH.fullmatch(value) or _RANDOM.fullmatch(value) is not None


@lru_cache(maxsize=4096)
def word_in(name: str) -> str:
    """The sort of credential that a name announces, or nothing. It says which values count."""
    above, _, own = name.rpartition("/")
    if above == "checksum" or own.startswith("k8s_secret_"):  # Altinity's namespace/secret/key
        return ""
    if own == "key" and above.startswith(("storage_configuration/", "encryption_codecs/")):
        return "password"
    if own == "identity" or (own == "secret" and above):
        return "login" if own == "identity" else "password"
    words = [word.lower() for word in _WORDS.findall(own)]
    is_variable = "_" in own or own.isupper()
    for at in reversed(range(len(words))):
        before, after = words[at - 1] if at else "", words[at + 1 : at + 3]
        sort = _sort(words[at], before, after, is_variable=is_variable)
        if sort is not None:
            return sort
    return ""


def _sort(word: str, before: str, after: list[str], *, is_variable: bool) -> str | None:
    """None if this word does not decide it."""
    if word in ("key", "keys"):
        if before in _OPEN:
            return ""
        if is_variable or not _CONTENT.isdisjoint(after[:1]):
            return "password" if after[:1] == ["hex"] else "text" if after else "key"
        return "entry" if before == "secret" else "key" if before in _KEYS else ""
    if word in ("secret", "secrets"):
        is_name = before in _NAMED_SECRETS or not (is_variable or before in _SECRETS)
        return "object" if is_name else "key"
    if word.endswith(_ENDINGS + _ENDINGS_OF_KEYS) or word in _CREDENTIALS:
        if word == "token" and before in _OPEN:
            return ""
        return "password" if "passw" in word and not after else "key"
    if word in ("auth", "authorization") and after in ([], ["config"], ["string"], ["b"]):
        return "method"
    if (before, word) in (("connection", "string"), ("auth", "header")):
        return "key"
    if word == "headers" and before in ("otlp", "traces", "metrics", "logs"):
        return "key"
    if (is_variable and (word, after) == ("webhook", [])) or (before, word) == ("webhook", "url"):
        return "address"
    return "" if word in _ABOUT else None


def is_credential(name: str, value: str) -> bool:
    """By its name. What the text itself gives away is for `text.masked` to find."""
    if name.lower().endswith("proxy") and _PROXY_LOGIN.fullmatch(value) and HIDDEN not in value:
        return True
    sort = word_in(name)
    if not sort or not is_literal(value):
        return False
    if sort == "password":
        return True
    if sort == "address":  # whoever has a webhook's address may post to it
        return re.match(r"https://[^/]++/.{16}", value) is not None
    if sort == "login":
        return re.fullmatch(r"[\w.-]++:(?!//)\S+", value) is not None
    if _AMOUNT.fullmatch(value) or _URL.fullmatch(value):
        return False
    if sort == "text":  # a number here counts keys
        return not re.fullmatch(r"[0-9.]+", value)
    if sort == "object":
        return not _OBJECT_NAME.fullmatch(value)
    if sort == "entry":  # `secretKey: password` names an entry of a Secret
        return not (word_in(value) and re.fullmatch(r"[-._a-zA-Z]+", value))
    return sort != "method" or value.lower() not in _METHODS
