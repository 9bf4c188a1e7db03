"""Helm gets the values that it is given."""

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
