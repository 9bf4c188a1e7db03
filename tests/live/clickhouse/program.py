"""Plays `clickhouse-server`, `clickhouse-client` and `clickhouse-local` inside a container."""

import argparse
import json
import os
import socket
import socketserver
import ssl
import sys
import threading
import uuid
from pathlib import Path
from xml.etree import ElementTree

DATA, GIVEN = Path("/var/lib/clickhouse"), Path("/etc/clickhouse-server")
TLS = Path("/etc/clickhouse-tls")


def connect(path, config):
    import chdb

    return chdb.connect(f"{path}?config-file={config}")


def run(connection, query, settings, output="TSV"):
    """The exit code, and the answer or the error."""
    try:
        if settings:
            connection.query("SET " + ", ".join(one.removeprefix("--") for one in settings))
        return 0, connection.query(query, output).bytes().decode()
    except RuntimeError as problem:
        return 1, f"Received exception:\n{problem}\n(query: {query})\n"


class Engine:
    """The library knows one user. For another, it starts anew with that one's grants."""

    def __init__(self):
        self.users = json.loads((GIVEN / "users.json").read_text())
        self.lock, self.user, self.anchor = threading.Lock(), None, None
        self.config = DATA / "config.xml"
        self.config.write_text(
            f"<clickhouse><users_config>{DATA}/users.xml</users_config></clickhouse>"
        )
        (DATA / "config.d").mkdir(exist_ok=True)
        (DATA / "config.d/backup.xml").write_text((GIVEN / "moorage-backup.xml").read_text())
        if not (DATA / "uuid").exists():
            (DATA / "uuid").write_text(str(uuid.uuid4()))

    def become(self, user):
        if self.anchor:
            self.anchor.close()
        grants = "".join(f"<query>{one}</query>" for one in self.users[user]["grants"])
        (DATA / "users.xml").write_text(
            "<clickhouse><profiles><default/></profiles><users><default><password/>"
            f"<grants>{grants}</grants></default></users></clickhouse>"
        )
        self.user, self.anchor = user, connect(DATA / "engine", self.config)

    def answer(self, words, password):
        options, settings = parse(words)
        user = options.user
        if password != os.environ[self.users[user]["variable"]]:
            return 1, f"Code: 516. DB::Exception: {user}: Authentication failed.\n"
        with self.lock:
            with (DATA / "requests").open("a") as log:
                log.write(json.dumps(words) + "\n")
            if user != self.user:
                self.become(user)
            connection = connect(DATA / "engine", self.config)
            # A server keeps its id in that file. The library has none.
            query = options.query.replace("serverUUID()", f"'{(DATA / 'uuid').read_text()}'")
            try:
                return run(connection, query, settings, options.format or "TSV")
            finally:
                connection.close()


def is_held():
    """A check may write into `hold` how many queries get an answer. The next one only runs."""
    hold = DATA / "hold"
    if not hold.exists():
        return False
    left = int(hold.read_text())
    hold.write_text(str(left - 1))
    if left == 0:
        hold.rename(DATA / "held")
    return left == 0


def server(options, settings):
    engine = Engine()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            if line := self.rfile.readline():  # a probe sends nothing
                answer = engine.answer(*json.loads(line))
                if is_held():
                    self.rfile.read()
                else:
                    self.wfile.write(json.dumps(answer).encode())

    socketserver.ThreadingTCPServer.allow_reuse_address = True
    address = (os.environ["HOSTNAME"], 9440 if TLS.exists() else 9000)
    with socketserver.ThreadingTCPServer(address, Handler) as listener:
        if TLS.exists():
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(TLS / "tls.crt", TLS / "tls.key")
            listener.socket = context.wrap_socket(listener.socket, server_side=True)
        listener.serve_forever()


def client(options, settings):
    request = [sys.argv[2:], os.environ["CLICKHOUSE_PASSWORD"]]
    try:
        line = socket.create_connection((options.host, options.port))
        if options.secure:
            config = options.config_file and ElementTree.parse(options.config_file)
            authority = config.findtext(".//caConfig") if config else TLS / "ca.crt"
            context = ssl.create_default_context(cafile=authority)
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            line = context.wrap_socket(line, server_hostname=options.host)
        line.sendall(json.dumps(request).encode() + b"\n")
        return json.load(line.makefile())
    except (OSError, ValueError) as problem:
        return 1, f"Code: 210. DB::NetException: {problem}. (NETWORK_ERROR)\n"


def local(options, settings):
    connection = connect(options.path, options.config_file)
    try:
        return run(connection, Path(options.queries_file).read_text(), settings)
    finally:
        connection.close()


def parse(words):
    """The options, and the rest, which are settings."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in ("config-file", "host", "port", "user", "query", "format", "path", "queries-file"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--secure", action="store_true")
    return parser.parse_known_args(words)


if __name__ == "__main__":
    role = {"server": server, "client": client, "local": local}[sys.argv[1]]
    code, text = role(*parse(sys.argv[2:]))
    (sys.stderr if code else sys.stdout).write(text)
    sys.exit(code)
