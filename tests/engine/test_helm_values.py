"""Helm gets the values that it is given."""

import threading

import pytest

from moorage.base.objects import json_text
from moorage.charts.helm import Helm


def test_values_that_fill_its_read_buffer_exactly(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: echo, version: 1.0.0}")
    (tmp_path / "templates" / "echo.yaml").write_text("said: {{ .Values.word }}")
    values = {"word": "hello", "padding": ""}
    values["padding"] = "x" * (4096 - len(json_text(values)))
    arguments = ["template", str(tmp_path), "--values=-"]
    assert "said: hello" in Helm().run(arguments, stdin=json_text(values))


def test_an_interruption_ends_helm_and_troubles_no_thread(monkeypatch):
    crashes, readers, start = [], [], threading.Thread.start

    def interrupted(thread):
        start(thread)
        readers.append(thread)
        raise KeyboardInterrupt

    helm = Helm()
    helm.run(["version"])
    monkeypatch.setattr(threading, "excepthook", crashes.append)
    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with pytest.raises(KeyboardInterrupt):
        helm.run(["template", "--values=-", "."], stdin="#" * 2**20)
    readers[0].join(60)
    assert not (crashes or readers[0].is_alive())
