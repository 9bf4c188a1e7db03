"""What is taken for a credential outside a Secret, and that no more than that is removed."""

import base64

import pytest

from moorage.base.credentials import shown
from moorage.base.notices import without_logins
from moorage.engines.kube.plan import diff

SECRET = "Zq7long0enough0to0be0one"
HIDING = [
    "https://user:{}@example.com/a",
    "https://{}@example.com/simple",
    "u:{}@p:3128",
    "curl -x u:{}@proxy.example.com:3128 example.com",
    "https://hooks.slack.com/services/{}",
    "PGPASSWORD={} psql -h db -c 'select 1'",
    "echo //example.com/:_authToken={} > .npmrc",
    "Protocol=https;AccountKey={};Suffix=a",
    "tool --password {} --verbose",
    "tool --api-key={} --verbose",
    "mysql -h db -p{} app",
    "docker login -u me -p {} example.com",
    "curl -u admin:{} example.com",
    "curl -H 'Authorization: Bearer {}' example.com",
    'proxy_set_header Authorization "Basic {}";',
    '[{{"user":"a","password":"{}","port":1}}]',
    "user: a\npassword: {}\nport: 1",
    "[db]\npassword = {}\nport = 1",
    "kind: Secret\nmetadata: {{name: a}}\nstringData:\n  {}\ntype: Opaque",
    "https://files.example.com/a?sv=1&sig={}&se=2",
    "<url>https://files.example.com/a?X-Amz-Expires=9&amp;X-Amz-Signature={}</url>",
    "<a><token><![CDATA[{}]]></token></a>",
    '<storage_configuration><key id="1">{}</key></storage_configuration>',
    "CREATE USER a IDENTIFIED WITH sha256_password BY '{}'",
    '[{{"name": "MAIL_PASSWORD_OLD",\n "value": "{}"}}]',
    "- name: A_TOKEN\n  value: {}\n- name: REGION\n  value: eu",
    '{{"storage_configuration/disks/a/key": "{}"}}',
    "export MAIL_PASSWORD_OLD={}; run",
    "tls:\n  keyData: {}\n  serverName: a",
]
NAMES = """
    GH_PAT DB_PW DOCKER_AUTH_CONFIG db_pass SMTP_PASSWORD_OLD HASH_SALT SIGNING_KEYS CACHE_AUTH
    MAPS_KEY_STAGING SECRET_KEY_BASE CLOUD_CREDENTIALS_JSON TLS_KEY_DATA PGPASSWORD
    OTEL_EXPORTER_OTLP_LOGS_HEADERS
""".split()  # noqa: SIM905


@pytest.mark.parametrize("text", HIDING)
def test_the_credential_goes_and_the_rest_stays(text):
    assert shown(text.format(SECRET), "", "X") == text.format("X")


@pytest.mark.parametrize(
    "tree",
    [
        "password=two " + SECRET,
        f"clone with ghp_{SECRET}",
        ["--password", SECRET],
        {"name": "HTTPS_PROXY", "value": f"u:{SECRET}@proxy"},
        {"kind": "Secret", "stringData": {"a": SECRET}},
        *({"name": name, "value": SECRET} for name in NAMES),
        *({name: SECRET} for name in ("keyData", "clientSecret", "secretKey", "adminPassword")),
    ],
)
def test_hidden(tree):
    assert SECRET not in str(shown(tree, ""))


@pytest.mark.parametrize(
    "tree",
    [
        "ssh://git@example.com/a",
        "nginx:1.27@sha256:" + "1" * 64,
        "registry:5000/app:v1@sha256:12345",
        "deploy@example.com:22",
        "mailto:ops@example.com",
        "serviceAccount:ci@example.com",
        "CRON_TZ=UTC @daily backup 02:30 root@db:22",
        {"name": "HTTPS_PROXY", "value": "u:$(PASSWORD)@p:3128"},
        *({"DB_PASSWORD": path} for path in ("/etc/ssl/key.pem", "/run/secrets/x", "/password")),
        "PGPASSWORD=$PASSWORD psql",
        "PGPASSWORD=$2 psql",
        "docker run -u 1000:1000 -p 80:80 app",
        "docker login --password-stdin example.com",
        "password: {{ .Env.PASSWORD }}",
        ["--token", "$(TOKEN)", "--password-file", "/a"],
        {"name": "PATH", "value": "/bin"},
        {"existingSecret": "db", "secretKey": "password"},
        {"name": "GOOGLE_APPLICATION_CREDENTIALS", "value": "/var/run/secrets/google/key.json"},
        {"name": "TLS_KEY", "value": "certs/tls.key"},
        {"name": "TOKEN_AUDIENCE", "value": "orders"},
        {"name": "PASSWORD_MIN_LENGTH", "value": "12"},
        {"name": "SSH_PUBLIC_KEY", "value": "ssh-ed25519 AAAA"},
        {"name": "PROXY_AUTH", "value": "basic"},
        {"name": "CACHE_KEY", "value": "v2"},
        {"imagePullSecrets": ["mirror"], "topologyKey": "zone", "passwordKey": "admin"},
        {"nodeSelector": {"token": "fast"}},
        {"nginx.ingress.kubernetes.io/auth-secret": "logins"},
        "<openSSL><privateKeyFile>/tls/a</privateKeyFile></openSSL>",
        "<allow_no_password>0</allow_no_password><key>id</key>",
        "rgw_ldap_secret = /etc/ldap/secret",
        base64.b64encode(b"-----BEGIN CERTIFICATE-----\nabcdefghijklmnop\n").decode(),
    ],
)
def test_left_alone(tree):
    assert shown(tree, "") == tree


@pytest.mark.parametrize("sort", ["", "RSA ", "EC ", "OPENSSH "])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
def test_a_private_key_in_base64_goes_whole(sort, encode):
    pem = f"-----BEGIN {sort}PRIVATE KEY-----\n{SECRET * 9}\n-----END {sort}PRIVATE KEY-----\n"
    assert shown(f"a: {encode(pem.encode()).decode().strip()}\nb: c", "", "X") == "a: X\nb: c"


def test_a_key_that_starts_with_a_slash_is_no_path():
    assert shown(f"/{SECRET}/a", "env[API_KEY].value", "X") == "X"
    assert shown("DB_PASSWORD=/Zq81hunterXk3", "", "X") == "DB_PASSWORD=X"


@pytest.mark.parametrize(
    "items",
    [
        lambda value: ["--password", value],
        lambda value: [{"name": "A_TOKEN", "value": value}] * 2,
        lambda value: [{"name": "MAIL_PASSWORD_OLD", "value": value}],
    ],
)
def test_a_changed_item_of_a_list_is_hidden(items):
    head = {"apiVersion": "v1", "kind": "Pod", "metadata": {}}
    changes = diff.differences(*(head | {"spec": items(SECRET + end)} for end in "ab"))
    assert changes and SECRET not in str(changes)


@pytest.mark.parametrize(
    "unit", ["-", "=a:@", "://a:", "kind: Secret\n", "mysql ", "<token><![CDATA["]
)
def test_a_long_text_is_read_to_its_end(unit):
    """A pattern that took quadratic time would not come back from these."""
    filler = unit * (300_000 // len(unit))
    assert shown(f"{filler}]]> -p \nghp_{SECRET}", "", "X").endswith("\nX")
    assert without_logins(filler) == filler
