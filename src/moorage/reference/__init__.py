"""Help, JSON Schema and reference tables, read from the models and the hazard catalogues."""

from moorage.reference.editor_schema import json_schema
from moorage.reference.field_help import FieldHelp, explain, fields
from moorage.reference.hazard_help import (
    allowance,
    general_hazards_on_kubernetes,
    hazards,
    hazards_called,
)

__all__ = [
    "FieldHelp",
    "allowance",
    "explain",
    "fields",
    "general_hazards_on_kubernetes",
    "hazards",
    "hazards_called",
    "json_schema",
]
