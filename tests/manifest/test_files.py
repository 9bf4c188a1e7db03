"""Files as people save them give a clean file's result, or an error that names the cause."""

import json
import os
import subprocess
import sys

import pytest
import yaml

import moorage
from tests.support.cli import cli

CLEAN = """\
apiVersion: moorage/v1
kind: KubernetesClickHouse
metadata:
  name: db
  annotations: {note: "é😀"}
spec:
  version: "24.10"
  createNamespace: true
  logging: {level: debug}
  cluster: {isEnabled: true, replicaCount: 10}
  container:
    resources:
      requests: {cpu: "2", memory: 1Gi}
      limits: {cpu: "2", memory: 1Gi}
"""
ANCHORED = CLEAN.replace("requests: {", "requests: &same {").replace(
    'limits: {cpu: "2", memory: 1Gi}', "limits: {<<: *same, memory: 1Gi}"
)
SAVED = {
    "bom": b"\xef\xbb\xbf" + CLEAN.encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "json": json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
    "json in utf-16": json.dumps(yaml.safe_load(CLEAN)).encode("utf-16"),
    "json list": json.dumps({"kind": "List", "items": [yaml.safe_load(CLEAN)]}).encode(),
    "empty documents": f"---\n# nothing\n---\n{CLEAN}---\n...\n".encode(),
    "anchors": ANCHORED.encode(),
    **{
        new: CLEAN.replace(old, new).encode()
        for old, new in [
            ('"24.10"', "24.10"),
            ('cpu: "2"', "cpu: 2"),
            ("Count: 10", 'Count: "10"'),
            ("Count: 10", "Count: 010"),
            ("Count: 10", "Count: 10.0"),
            ("debug", "DEBUG"),
            ("createNamespace: true", "create_namespace: yes"),
            ("KubernetesClickHouse", "kubernetes-clickhouse"),
            ("spec:", "spec:\n  ingress: null"),
        ]
    },
}


def load(tmp_path, content):
    (tmp_path / "db.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return moorage.load(tmp_path / "db.yaml")[0]


@pytest.mark.parametrize("content", SAVED.values(), ids=list(SAVED))
def test_same_result(tmp_path, content):
    assert load(tmp_path, content) == load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "replicaCount",
            "replicaCuont",
            "db.yaml:10:30: spec.cluster.replicaCuont: unknown field. Did you mean replicaCount?",
        ),
        (
            "  createNamespace: true",
            "  diskSize: 5Gi",
            "db.yaml:8:3: spec.diskSize: unknown field. It belongs at spec.container.diskSize",
        ),
        ("  createNamespace", "createNamespace", "is not valid YAML"),
        ("spec:", "version: x\nspec:", "version: unknown field. Indent it under spec"),
        (
            "  createNamespace: true",
            "  version: x",
            "db.yaml:8:3: duplicate key 'version', first given on line 7",
        ),
        (
            "  createNamespace: true",
            "  createNamespace: true\n  create_namespace: true",
            "is given twice",
        ),
        ("  createNamespace", "\tcreateNamespace", "the line is indented with a tab"),
        ("  createNamespace", " createNamespace", "Check this line's indentation"),
        ("  createNamespace", "   createNamespace", "Check this line's indentation"),
        ("kind: ", "kind:\u00a0", "holds a no-break space"),
        ("apiVersion: ", "```yaml\napiVersion: ", "the fence of a Markdown code block"),
        ("  createNamespace: true", "  password: ${PASSWORD}", "holds an unexpanded ${VARIABLE}"),
        ("  createNamespace: true", "  namespace: {{ name }}", "If this is a template"),
        ("Count: 10", "Count: 2.5", "must be a whole number"),
        ("Count: 10", "Count: true", "must be a whole number"),
        (
            "ClickHouse",
            "Clickhose",
            "db.yaml:2:1: kind: unknown kind 'KubernetesClickhose'. Did you mean "
            "KubernetesClickHouse?",
        ),
        ("moorage/v1", "moorage/v2", "Write `apiVersion: moorage/v1`"),
    ],
)
def test_refused_with_the_cause(tmp_path, old, new, message):
    with pytest.raises(moorage.ManifestError) as failure:
        load(tmp_path, CLEAN.replace(old, new))
    assert message in str(failure.value)


def test_all_errors_of_a_run_come_together(tmp_path):
    (tmp_path / "a.yaml").write_text(CLEAN.replace("debug", "loud").replace("1Gi", "lots"))
    (tmp_path / "b.yaml").write_text(CLEAN + "  broken: [")
    errors = (
        cli("validate", tmp_path, tmp_path / "missing.yaml", "-o", "json")
        .expect(1)
        .json()["errors"]
    )
    assert sorted(error["file"].rpartition("/")[2] for error in errors) == [
        *["a.yaml"] * 3,
        "b.yaml",
        "missing.yaml",
    ]


def test_other_files_in_a_folder_are_skipped_with_a_note(tmp_path):
    (tmp_path / "db.yaml").write_text(CLEAN)
    (tmp_path / "kustomization.yaml").write_text("resources: [db.yaml]\n")
    (tmp_path / "template.yaml").write_text("kind: Service\n{{- if }}\n")
    validated = cli("validate", tmp_path).expect(0)
    assert validated.err.count("skipped") == 2
    (tmp_path / "typo.yaml").write_text(
        CLEAN.replace("moorage", "kubernetes.planton.dev").replace("House", "Huose")
    )
    assert "Did you mean KubernetesClickHouse?" in cli("validate", tmp_path).expect(1).err
    assert "has no kind" in cli("validate", tmp_path / "kustomization.yaml").expect(1).err


@pytest.mark.parametrize("indent", [None, 0, 4])
def test_json_with_an_escaped_emoji_keeps_its_lines_and_columns(tmp_path, indent):
    text = "\n\n" + json.dumps(yaml.safe_load(CLEAN.replace("debug", "loud")), indent=indent)
    with pytest.raises(moorage.ManifestError) as failure:
        load(tmp_path, text)
    (place,) = (problem.position for problem in failure.value.problems)
    assert text.splitlines()[place.line - 1][place.column - 1 :].startswith('"level"')


def test_json_with_an_escaped_emoji_is_read_as_any_other(tmp_path):
    text = json.dumps(yaml.safe_load(CLEAN))
    assert load(tmp_path, text.replace('"24.10"', "24.10")).spec.version == "24.10"
    with pytest.raises(moorage.ManifestError, match="duplicate key 'name'"):
        load(tmp_path, text.replace('"name": "db"', '"name": "a", "name": "b"'))
    literal = load(tmp_path, text.replace("\\u", "\\\\u")).metadata.annotations["note"]
    assert literal == r"\u00e9\ud83d\ude00"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("kind: ", "kind:\u00a0").encode("utf-16"), "holds a no-break space"),
        (CLEAN.replace("  version", "\tversion").encode("utf-16"), "indented with a tab"),
        (CLEAN.encode("cp1252", "ignore"), "is not UTF-8 or UTF-16 text"),
    ],
    ids=["no-break space", "tab", "cp1252"],
)
def test_a_broken_manifest_in_a_folder_is_an_error_in_any_encoding(tmp_path, content, cause):
    (tmp_path / "good.yaml").write_text(CLEAN)
    (tmp_path / "broken.yaml").write_bytes(content)
    assert cause in cli("validate", tmp_path).expect(1).err


@pytest.mark.parametrize("command", ["render", "convert"])
def test_output_is_utf_8_whatever_the_locale(command):
    done = subprocess.run(
        [sys.executable, "-m", "moorage", command, "-"],
        input=CLEAN.encode(),
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    last = list(yaml.safe_load_all(done.stdout))[-1]
    assert last["metadata"]["annotations"]["note"] == "é😀"


def test_standard_input():
    assert cli("validate", "-", stdin=CLEAN).expect(0).out == "KubernetesClickHouse/db is valid\n"
    assert (
        "<stdin>:9:13"
        in cli("validate", "-f", "-", stdin=CLEAN.replace("debug", "loud")).expect(1).err
    )


LAUGHS = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{f'*a{n - 1}, ' * 10}]\n" for n in range(1, 12)
)
DEEP_ALIASES = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 300))
HOSTILE = {
    "larger than the limit": "#" * 5_000_000,
    "nest": "[" * 1_000_000,
    "deeper than the limit": DEEP_ALIASES,
    "aliases expanded": LAUGHS,
    "past the limit of 200000 values": "[" + "a," * 1_500_000 + "]",
    "more than 2000 documents": "---\n" * 500_000,
    "no finished anchor": "&a [*a]",
}


@pytest.mark.parametrize("message", HOSTILE)
def test_past_a_limit_it_refuses_within_256_mb(tmp_path, message):
    (tmp_path / "big.yaml").write_text(HOSTILE[message])
    # Measured in a grandchild, because a child's peak starts from that of its parent.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:]); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            measure,
            sys.executable,
            "-m",
            "moorage",
            "validate",
            tmp_path / "big.yaml",
        ],
        capture_output=True,
        text=True,
    )
    assert message in done.stderr
    assert int(done.stdout) * (1 if sys.platform == "darwin" else 1024) < 256e6
