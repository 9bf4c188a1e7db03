"""Mangled manifests and odd text, through every kind: a clean error, or the text intact."""

import contextlib
import copy
import html
import json
from functools import cache

import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import moorage
from moorage.base.objects import map_leaves
from moorage.blueprint.azure import literal
from moorage.components import component as registry
from moorage.manifest import shapes
from tests.support.cli import cli
from tests.support.manifests import planned, rendered, with_spec
from tests.support.upstream import EXAMPLES

DOCUMENTS = [
    document
    for file in sorted(EXAMPLES.glob("*.yaml"))
    for document in yaml.safe_load_all(file.read_text())
]
KINDS = registry.kinds()
PIECES = [
    '"',
    "'",
    "{{ .Release.Name }}",
    "{{",
    "${x}",
    "$$",
    "\n",
    "é",
    "😀",
    " #",
    ": ",
    "\\",
    "<&>",
    "[a]",
    "%{",
    "true",
    "007",
]
odd_text = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map(
    lambda pieces: "odd" + "".join(pieces) + "end"
)
junk = st.recursive(
    st.sampled_from([None, True, 0, -1, 10**12, 1.5, "", "x", "1Gi", *PIECES]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["name", "value", "valueFrom", "enabled", ""]), inner, max_size=2
        )
    ),
    max_leaves=4,
)


def of_kind(kind):
    return [document for document in DOCUMENTS if document["kind"] == kind]


@cache
def paths_of(kind):
    return [path for path, _, _ in shapes.walk(registry.get(kind).spec) if "*" not in path]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=150)
@given(data=st.data())
def test_any_value_in_any_field_gives_a_blueprint_or_a_located_error(kind, data):
    document = copy.deepcopy(data.draw(st.sampled_from(of_kind(kind))))
    if data.draw(st.booleans()):
        document["apiVersion"] = "kubernetes.planton.dev/v1"
    if data.draw(st.integers(0, 9)):
        document = with_spec(
            document, {data.draw(st.sampled_from(paths_of(kind))): data.draw(junk)}
        )
    else:
        section = data.draw(st.sampled_from([document, document["metadata"]]))
        section[
            data.draw(st.sampled_from([*section, "labels", "relationships", "annotations"]))
        ] = data.draw(junk)
    try:
        assert json.dumps(planned(document))
    except moorage.ManifestError as failure:
        assert failure.problems
        assert all(problem.position and problem.message for problem in failure.problems)


@settings(max_examples=200)
@given(data=st.data())
def test_mangled_text_never_gives_a_traceback(data):
    text = yaml.safe_dump(data.draw(st.sampled_from(DOCUMENTS)))
    start = data.draw(st.integers(0, len(text)))
    insert = data.draw(
        st.sampled_from([*PIECES, "", "\t", "\0", "*a", "&a ", "!x ", "---\n", "<<: ", "? ", "- "])
    )
    outcome = cli(
        "validate", "-", stdin=text[:start] + insert + text[start + data.draw(st.integers(0, 20)) :]
    )
    assert outcome.code == 0 or "error: " in outcome.err


def strings_in(tree):
    """All text, also that inside embedded YAML and JSON."""
    found = []

    def collect(leaf):
        # A backup's description quotes the whole manifest, which shows nothing of any field.
        if isinstance(leaf, str) and "odd" in leaf and '"apiVersion": "moorage/v1"' not in leaf:
            found.append(leaf)
            with contextlib.suppress(yaml.YAMLError):
                inner = list(yaml.safe_load_all(leaf))
                if any(isinstance(item, dict | list) for item in inner):
                    found.extend(strings_in(inner))

    map_leaves(tree, collect)
    return found


@cache
def free_text_fields(kind):
    """Each as (document, path, how to wrap the text): the fields that take text, and pass it on."""
    found = []
    for path, field, is_leaf in shapes.walk(registry.get(kind).spec):
        wrap = (
            (lambda text: {"key": text})
            if shapes.member_of(field.annotation, dict)
            else (lambda text: [text])
            if shapes.member_of(field.annotation, list)
            else str
        )
        for document in (
            of_kind(kind) if is_leaf and "*" not in path and "elmValues" not in path else ()
        ):
            with contextlib.suppress(moorage.ManifestError):
                if strings_in(planned(with_spec(document, {path: wrap("odd 'end")}))):
                    found.append((document, path, wrap))
                    break
    return found


def is_accepted(document, path):
    """A field may refuse odd text, but only with an error about that field."""
    try:
        moorage.validate(document)
    except moorage.ManifestError as failure:
        field = f"spec.{path.replace('[]', '[0]')}"
        assert [one for one in failure.problems if not one.field.startswith(field)] == []
        return False
    return True


def assert_intact(document, text):
    # ClickHouse's XML and ARM have escapes of their own, which their readers undo.
    spellings = {text, html.escape(text, quote=False), literal(text)}
    found = strings_in(rendered(document))
    found += [one.replace("$$", "$") for one in found if "Azure" in document["kind"]]
    assert found
    assert any(spelling in one for one in found for spelling in spellings), found


@pytest.mark.parametrize("kind", KINDS)
def test_all_odd_text_at_once_survives_each_free_text_field(kind):
    text = "odd" + "".join(PIECES) + "end"
    if kind.startswith("Kubernetes"):
        document = of_kind(kind)[0]
        assert_intact(
            document | {"metadata": document["metadata"] | {"annotations": {"note": text}}}, text
        )
    for document, path, wrap in free_text_fields(kind):
        taken = []
        for piece in PIECES:
            longer = "".join(["odd", *taken, piece, "end"])
            if is_accepted(with_spec(document, {path: wrap(longer)}), path):
                taken.append(piece)
        assert len(taken) > len(PIECES) / 2, path
        accepted = "".join(["odd", *taken, "end"])
        assert_intact(with_spec(document, {path: wrap(accepted)}), accepted)


@settings(max_examples=40)
@given(data=st.data(), text=odd_text)
def test_generated_odd_text_survives(data, text):
    document, path, wrap = data.draw(
        st.sampled_from([field for kind in KINDS for field in free_text_fields(kind)])
    )
    changed = with_spec(document, {path: wrap(text)})
    assume(is_accepted(changed, path))
    assert_intact(changed, text)
