"""Runs a job of the manual's workflow: its own scripts, with the real `gh` and a mock GitHub."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

from moorage.base import tools
from tests.pulls.reader import TO_COPY

WORKFLOW = TO_COPY / "workflow.yaml"
BOT, REPOSITORY, NUMBER = "github-actions[bot]", "ours/infra", 7
PACKAGES = {"actionlint": "1.7.12", "shellcheck": "0.11.0", "gh": "2.102.0", "jq": "1.8.2"}


def program(name):
    return tools.locate(name, tools.Package(name, PACKAGES[name]))


class GitHub(ThreadingHTTPServer):
    """One pull request. Its comments come one to a page."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.comments, self.merged = f"http://127.0.0.1:{self.server_port}", [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def comment(self, body, by=BOT):
        self.comments.append({"user": {"login": by}, "body": body})

    def merge(self, head):
        self.merged = [
            {"number": NUMBER, "merged_at": "2026-01-02T03:04:05Z", "head": {"sha": head}}
        ]


class _Handler(BaseHTTPRequestHandler):
    COMMENTS = f"/repos/{REPOSITORY}/issues/{NUMBER}/comments"

    def do_POST(self):
        assert self.path == self.COMMENTS
        self.server.comment(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        )
        self.answer(self.server.comments[-1])

    def do_GET(self):
        if self.path == f"/repos/{REPOSITORY}/commits/merge/pulls":
            return self.answer(self.server.merged)
        assert self.path.startswith(self.COMMENTS)
        page, comments = (
            int(re.findall(r"[?&]page=(\d+)|$", self.path)[0] or 1),
            self.server.comments,
        )
        link = f'<{self.server.url}{self.COMMENTS}?page={page + 1}>; rel="next"'
        return self.answer(comments[page - 1 : page], link if page < len(comments) else "")

    def answer(self, data, link=""):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def log_message(self, *arguments):
        pass


def run_job(name, github, checkout, context):
    """`context` gives what `${{ ... }}` names. Returns the first failure's code, and all output."""
    workflow = yaml.safe_load(WORKFLOW.read_text())
    context, code, log = {"github.token": "a-token", "github.event.number": NUMBER} | context, 0, ""

    def value(text):
        expression = re.fullmatch(r"\$\{\{ (.*) \}\}", text)
        names = expression[1].split(" || ") if expression else ()
        return str(next(filter(None, map(context.get, names)), "")) if expression else text

    with tempfile.TemporaryDirectory() as temp:
        outputs, summary = Path(temp, "outputs"), Path(temp, "summary")
        programs = (sys.executable, program("gh"), program("jq"))
        runner = {
            "PATH": os.pathsep.join([*(str(Path(one).parent) for one in programs), os.defpath]),
            "RUNNER_TEMP": temp,
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_STEP_SUMMARY": str(summary),
            "GITHUB_API_URL": github.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_SHA": "merge",
            "GH_CONFIG_DIR": temp,
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "false",
        }
        # Steps with no name only install.
        for step in (one for one in workflow["jobs"][name]["steps"] if "name" in one):
            is_due = {
                None: not code,
                "${{ !cancelled() }}": True,
                "github.event_name == 'push'": not code and "inputs.digest" not in context,
            }[step.get("if")]
            if not is_due:
                continue
            outputs.write_text("")
            own = {key: value(text) for key, text in (workflow["env"] | step["env"]).items()}
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=checkout,
                env=os.environ | runner | own,
                capture_output=True,
                text=True,
            )
            code, log = code or done.returncode, log + done.stdout + done.stderr
            for key, _, text in (line.partition("=") for line in outputs.read_text().splitlines()):
                context[f"steps.{step['id']}.outputs.{key}"] = text
        return code, log + (summary.read_text() if summary.exists() else "")
