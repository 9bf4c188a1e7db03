"""Planton's example manifests, and the faults for which some of them are refused."""

from tests.support.upstream import shared

# A part of such a manifest's text, and the error that it must get.
FAULTS = {
    "<your-namespace>": "'<your-namespace>' is not a name",
    "name: <cluster-name>": "'<cluster-name>' is not a name",
    "name: <operator-name>": "'<operator-name>' is not a name",
    "<your-temporal.example.com>": "spec.container: unknown field",
    "githubConfigUrl:": "is a value of the Helm chart",
    "S0NBUUVB..": "privateKeyBase64: is not base64",
    "privateKeyBase64: LS0tLS1CRUdJTi4uLg==": "is not a private key",
    "name: exampleTemporal": "is not a name of lower-case letters",
    "${DB_PASSWORD}": "unexpanded",
}


def examples(group="*"):
    """Each file, with the error that it must get, or with None if it is sound."""
    texts = {file: file.read_text() for file in sorted(shared("corpus").glob(f"{group}/*.yaml"))}
    assert texts
    return {
        file: next((cause for part, cause in FAULTS.items() if part in text), None)
        for file, text in texts.items()
    }
