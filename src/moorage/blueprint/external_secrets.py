"""What components and exports must both know of the External Secrets Operator."""

import json

from moorage.blueprint.needs import Crd
from moorage.blueprint.object_kinds import Readiness
from moorage.blueprint.object_rules import (
    reports,
)

EXTERNAL_SECRET = Crd(
    "external-secrets.io",
    "v1",
    "ExternalSecret",
    "externalsecrets",
    advice="Install the External Secrets Operator first, or give the secret another source",
)
READINESS = Readiness(reports("Ready"), reports("Ready", "False"), is_well_known=True)


def as_template(text: str) -> str:
    """The operator reads each value of a Secret's template as a Go template. This gives `text`."""
    return "{{ " + json.dumps(text, ensure_ascii=False) + " }}"
