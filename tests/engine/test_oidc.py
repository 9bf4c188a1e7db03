"""The legacy OIDC auth-provider, against an issuer on loopback."""

import base64
import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
import yaml

from moorage.engines.kube.api import login as credentials
from moorage.engines.kube.api.kubeconfig import Kubeconfig
from moorage.errors import MoorageError
from moorage.sandbox import certificates


def jwt(seconds_left):
    claims = json.dumps({"exp": time.time() + seconds_left}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.signature"


class Issuer(ThreadingHTTPServer):
    """Accepts each refresh token once."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        certificates.create(folder)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.crt", folder / "server.key")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.authority = folder / "ca.crt"
        self.url = f"https://127.0.0.1:{self.server_port}/realm"
        self.refresh_token, self.issued = "refresh-0", []
        self.wants_login_in_form, self.withheld = False, ()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *message):
        pass

    def reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        if self.path != "/realm/.well-known/openid-configuration":
            return self.reply(404, "no such realm")
        return self.reply(200, {"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        issuer = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if issuer.wants_login_in_form:
            is_known = (form.get("client_id"), form.get("client_secret")) == ("kube", "a:b c")
        else:
            login = base64.b64encode(b"kube:a%3Ab+c").decode()
            is_known = self.headers["Authorization"] == f"Basic {login}"
        if not is_known:
            return self.reply(401, {"error": "invalid_client"})
        asked = (self.path, form["grant_type"], form["refresh_token"])
        if asked != ("/realm/token", "refresh_token", issuer.refresh_token):
            said = f"{form['refresh_token']} has expired"
            return self.reply(400, {"error": "invalid_grant", "error_description": said})
        issuer.issued.append(jwt(3600))
        issuer.refresh_token = f"refresh-{len(issuer.issued)}"
        tokens = {"id_token": issuer.issued[-1], "refresh_token": issuer.refresh_token}
        return self.reply(200, {key: tokens[key] for key in tokens if key not in issuer.withheld})


@pytest.fixture
def issuer(tmp_path):
    with Issuer(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def kubeconfig(issuer, changes=None):
    provider = {
        "idp-issuer-url": f"{issuer.url}/",
        "idp-certificate-authority": str(issuer.authority),
        "client-id": "kube",
        "client-secret": "a:b c",
        "id-token": jwt(-5),
        "refresh-token": "refresh-0",
    } | (changes or {})
    provider = {key: value for key, value in provider.items() if value}
    config = {
        "current-context": "work",
        "contexts": [{"name": "work", "context": {"cluster": "work", "user": "me"}}],
        "clusters": [{"name": "work", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [
            {"name": "other", "user": {"tokenFile": "relative", "token": "007"}},
            {"name": "me", "user": {"auth-provider": {"name": "oidc", "config": provider}}},
        ],
    }
    file = issuer.authority.with_name("config")
    file.write_text(yaml.safe_dump(config))
    return file


def provider_in(config):
    return config["users"][1]["user"]["auth-provider"]["config"]


def token(connection):
    return dict(credentials.obtain(connection).headers)["Authorization"].removeprefix("Bearer ")


def connect(files):
    return Kubeconfig(files).connection("")


def test_a_token_that_still_holds_is_used_as_it_is(issuer):
    held = jwt(3600)
    file = kubeconfig(issuer, {"id-token": held})
    before = file.read_bytes()
    assert (token(connect(file)), issuer.issued, file.read_bytes()) == (held, [], before)


@pytest.mark.parametrize("seconds_left", [-5, 30, None])
@pytest.mark.parametrize("wants_login_in_form", [False, True])
def test_both_new_tokens_are_stored_and_nothing_else_changes(
    issuer, seconds_left, wants_login_in_form
):
    issuer.wants_login_in_form = wants_login_in_form
    file = kubeconfig(issuer, {"id-token": seconds_left and jwt(seconds_left)})
    expected = yaml.safe_load(file.read_text())
    assert [token(connect(file))] == issuer.issued
    provider_in(expected).update({"id-token": issuer.issued[0], "refresh-token": "refresh-1"})
    assert yaml.safe_load(file.read_text()) == expected


def test_a_refresh_token_that_is_not_rotated_stays(issuer):
    issuer.withheld = ("refresh_token",)
    file = kubeconfig(issuer)
    token(connect(file))
    assert provider_in(yaml.safe_load(file.read_text()))["refresh-token"] == "refresh-0"


def test_they_go_to_the_file_that_defines_the_user(issuer, tmp_path):
    file, first, link, last = kubeconfig(issuer), *(tmp_path / name for name in "abc")
    file.chmod(0o640)
    first.write_text("current-context: work\n")
    link.symlink_to(file)
    last.write_text(shadowed := file.read_text())
    token(connect(f"{first}:{link}:{last}"))
    assert "refresh-1" in file.read_text()
    assert (link.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o640)
    assert (first.read_text(), last.read_text()) == ("current-context: work\n", shadowed)


def test_runs_at_the_same_time_spend_the_refresh_token_once(issuer):
    file = kubeconfig(issuer)
    with ThreadPoolExecutor(4) as pool:
        tokens = list(pool.map(token, [connect(file) for _ in range(4)]))
    assert tokens == issuer.issued * 4


def test_the_issuers_authority_may_be_inline(issuer):
    inline = base64.b64encode(issuer.authority.read_bytes()).decode()
    changes = {"idp-certificate-authority": None, "idp-certificate-authority-data": inline}
    assert [token(connect(kubeconfig(issuer, changes)))] == issuer.issued


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"refresh-token": "spent"}, "400 invalid_grant: (hidden) has expired. Sign in again"),
        ({"refresh-token": None}, "has no refresh-token. Sign in again"),
        ({"client-secret": "wrong"}, "401 invalid_client"),
        ({"idp-certificate-authority": None}, "unable to get local issuer certificate"),
        ({"idp-certificate-authority": "absent.crt"}, "absent.crt: No such file"),
        ({"idp-issuer-url": "https://127.0.0.1:1"}, "Connection refused"),
        ({"idp-issuer-url": "ISSUER/other"}, "answered 404 and named no token_endpoint"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_the_file(issuer, changes, cause):
    changes = {key: text and text.replace("ISSUER", issuer.url) for key, text in changes.items()}
    file = kubeconfig(issuer, changes)
    before = file.read_bytes()
    with pytest.raises(MoorageError, match="token of context work could not be renewed") as failure:
        token(connect(file))
    assert cause in str(failure.value)
    assert (file.read_bytes(), issuer.issued) == (before, [])


def test_a_reply_without_an_id_token_is_named(issuer):
    issuer.withheld = ("id_token",)
    with pytest.raises(MoorageError, match="gave no id_token"):
        token(connect(kubeconfig(issuer)))


def test_no_refresh_token_is_spent_if_the_next_cannot_be_stored(issuer, monkeypatch):
    connection, real_open = connect(kubeconfig(issuer)), Path.open

    def read_only(file, mode="r", *others, **named):  # root ignores a file's mode
        if "+" in mode:
            raise OSError(30, "Read-only file system")
        return real_open(file, mode, *others, **named)

    monkeypatch.setattr(Path, "open", read_only)
    with pytest.raises(MoorageError, match="config cannot be updated: Read-only file system"):
        token(connection)
    assert issuer.issued == []
