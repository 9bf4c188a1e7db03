"""A password in the wrong place is not repeated in a message, which may end in a CI log."""

import pytest
import yaml

import moorage
from moorage.components import component as registry
from moorage.manifest import shapes
from tests.support.cli import cli
from tests.support.manifests import with_spec
from tests.support.upstream import EXAMPLES

MARK = "hunter2"
PASTED = [f"Tr0ub4dor&{MARK}!", f"app:{MARK}@db.example.com", f"https://app:{MARK}@example.com/org"]


def text_fields(model):
    """Each field's path, with a function that puts text in the shape the field takes."""
    for path, field, is_leaf in shapes.walk(model):
        if is_leaf and shapes.member_of(field.annotation, list):
            yield path, lambda text: [text]
        elif is_leaf and shapes.member_of(field.annotation, dict):
            yield path, lambda text: {"key": text}
        elif is_leaf and str in shapes.alternatives(field.annotation):
            yield path, lambda text: text


def messages(document):
    try:
        return "\n".join(map(str, moorage.validate(document)))
    except moorage.ManifestError as failure:
        return str(failure)


@pytest.mark.parametrize("kind", registry.kinds())
def test_in_any_field_of_any_kind(kind):
    component = registry.get(kind)
    starter = {"spec": {}} | yaml.safe_load(component.starter.replace("{name}", "mine"))
    starter["spec"].pop("networkPolicy", None)  # a word stands there in place of the list
    echoes = {}
    for path, shaped in text_fields(component.spec):
        for text in PASTED:
            said = messages(with_spec(starter, {path.replace("*", "key"): shaped(text)}))
            if MARK in said:
                echoes[path] = said
    assert echoes == {}


@pytest.mark.parametrize("text", PASTED)
@pytest.mark.parametrize("flag", ["--set=metadata.name=", "--set=metadata.env=", "--namespace="])
def test_in_a_flag(flag, text):
    refused = cli("validate", EXAMPLES / "clickhouse.yaml", flag + text, "-o", "json").expect(1)
    assert MARK not in refused.text


@pytest.mark.parametrize("login", [f"app:{MARK}", MARK, f"app:a/b@{MARK}"])
@pytest.mark.parametrize("flag", ["--file", "--overlay", "--set=namespace.valueFrom.name"])
def test_in_a_url_wherever_it_is_given(flag, login):
    url = f"https://{login}@example.com/db.yaml"
    refused = cli("validate", EXAMPLES / "temporal.yaml", f"{flag}={url}", "-o", "json").expect(1)
    assert "https://(hidden)@example.com" in refused.err
    assert MARK not in refused.text


def test_after_a_colon_with_no_space(tmp_path):
    file = tmp_path / "db.yaml"
    head = "apiVersion: moorage/v1\nkind: KubernetesClickHouse\nmetadata: {name: db}\n"
    file.write_text(f"{head}spec:\n  password: {{value:{MARK}}}\n")
    refused = cli("validate", file).expect(1)
    assert "db.yaml:5:14" in refused.err and "a space is missing" in refused.err
    assert MARK not in refused.text
