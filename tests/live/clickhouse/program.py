"""Plays `clickhouse-server`, `clickhouse-client` and `clickhouse-local` inside a container."""

import argparse
import contextlib
import json
import os
import re
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
import uuid
from pathlib import Path
from subprocess import PIPE
from xml.etree import ElementTree

DATA, GIVEN = Path("/var/lib/clickhouse"), Path("/etc/clickhouse-server")
TLS, CONFIG, PROFILE = Path("/etc/clickhouse-tls"), DATA / "config.xml", DATA / "profile.sql"


def connect(path, config):
    """The package would start and end an engine, after which no queue table works."""
    sys.path.append(f"{os.environ['PYTHONPATH']}/chdb")
    import _chdb

    return _chdb.connect(f"{path}?config-file={config}")


def run(connection, query, settings, output="TSV"):
    """The exit code, and the answer or the error."""
    try:
        if settings:
            connection.query("SET " + ", ".join(one.removeprefix("--") for one in settings), "TSV")
        return 0, connection.query(query, output).bytes().decode()
    except RuntimeError as problem:
        return 1, f"Received exception:\n{problem}\n(query: {query})\n"


def send(message, pipe):
    pipe.write(f"{json.dumps(message)}\n")
    pipe.flush()


def engine(options, settings):
    """Answers the server's queries, each in a session of its own, until the input ends."""
    with contextlib.closing(connect(DATA / "engine", CONFIG)):
        for line in sys.stdin:
            with contextlib.closing(connect(DATA / "engine", CONFIG)) as connection:
                send(run(connection, *json.loads(line)), sys.stdout)
    return 0, ""


class Engine:
    """The library knows one user. For one with other grants, it starts anew with those."""

    def __init__(self):
        self.users = json.loads((GIVEN / "users.json").read_text())
        self.lock, self.grants, self.process = threading.Lock(), None, None
        CONFIG.write_text(f"<clickhouse><users_config>{DATA}/users.xml</users_config></clickhouse>")
        (DATA / "config.d").mkdir(exist_ok=True)
        # At each new start, the mock broker waits out the last consumer's session.
        (DATA / "config.d/kafka.xml").write_text(
            "<clickhouse><kafka><session_timeout_ms>6000</session_timeout_ms>"
            "<heartbeat_interval_ms>1000</heartbeat_interval_ms></kafka></clickhouse>"
        )
        (DATA / "config.d/backup.xml").write_text((GIVEN / "moorage-backup.xml").read_text())
        if not (DATA / "uuid").exists():
            (DATA / "uuid").write_text(str(uuid.uuid4()))

    def stop(self):
        if self.process:
            self.process.communicate()

    def become(self, user):
        grants = "".join(f"<query>{one}</query>" for one in self.users[user]["grants"])
        if grants == self.grants:
            return
        if self.process:  # a server would not restart here, and so lose no buffered row
            buffers = "SELECT database, name FROM system.tables WHERE engine = 'Buffer'"
            for line in self.ask(buffers, [])[1].splitlines():
                self.ask("OPTIMIZE TABLE {}.{}".format(*line.split("\t")), [])
        self.stop()
        others = "".join(f"<{one}><password/></{one}>" for one in self.users if one != "default")
        (DATA / "users.xml").write_text(
            "<clickhouse><profiles><default/></profiles><users><default><password/>"
            f"<grants>{grants}</grants></default>{others}</users></clickhouse>"
        )
        command = [sys.executable, "-S", __file__, "engine"]
        self.process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True)
        self.grants = grants

    def ask(self, *request):
        send(request, self.process.stdin)
        return json.loads(self.process.stdout.readline())

    def answer(self, words, password, limits):
        options, settings = parse(words)
        user, query = options.user, options.query
        if password != os.environ[self.users[user]["variable"]]:
            return 1, f"Code: 516. DB::Exception: {user}: Authentication failed.\n"
        with self.lock:
            with (DATA / "requests").open("a") as log:
                log.write(json.dumps(words) + "\n")
            self.become(user)
            if query == "SYSTEM SHUTDOWN":
                self.stop()
                os._exit(0)
            if re.match("(CREATE|DROP) SETTINGS PROFILE", query):
                # The library has nowhere to store one, so it only checks the statement.
                code, text = self.ask(f"EXPLAIN AST {query}", [])
                PROFILE.write_text(query)
                return code, text * bool(code)
            # A server keeps its id in that file. The library has none.
            query = query.replace("serverUUID()", f"'{(DATA / 'uuid').read_text()}'")
            return self.ask(query, [*settings, *limits], options.format or "TSV")


def limits_of(user):
    """The settings that a session gets from the profile, when it begins."""
    statement = PROFILE.read_text() if PROFILE.exists() else ""
    settings, _, spared = statement.partition(" TO ALL EXCEPT ")
    return [] if f'"{user}"' in spared else re.findall(r"\w+ = \d+", settings)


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
            limits = None
            for line in self.rfile:  # a probe sends nothing
                words, password = json.loads(line)
                limits = limits_of(parse(words)[0].user) if limits is None else limits
                answer = engine.answer(words, password, limits)
                if is_held():
                    self.rfile.read()
                else:
                    self.wfile.write(json.dumps(answer).encode() + b"\n")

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
        return json.loads(line.makefile().readline())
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
    role = {"server": server, "client": client, "local": local, "engine": engine}[sys.argv[1]]
    code, text = role(*parse(sys.argv[2:]))
    (sys.stderr if code else sys.stdout).write(text)
    sys.exit(code)
