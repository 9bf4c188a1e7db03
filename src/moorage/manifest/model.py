"""The base of every spec model."""

from __future__ import annotations

from typing import Any, ClassVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field


def camel(name: str) -> str:
    head, *rest = name.split("_")
    return head + "".join(word[:1].upper() + word[1:] for word in rest)


def all_defaults() -> Any:
    """For a nested model that may be left out. A `default_factory` would build its schema twice."""
    return Field(default={}, validate_default=True)


def also_called(key: str, alias: str, default: Any) -> Any:
    """For a field that a manifest may also write as `alias`."""
    return Field(default, validation_alias=AliasChoices(key, alias))


class Model(BaseModel):
    """Fields are snake_case in Python and camelCase in manifests. Their docstrings are the help."""

    model_config = ConfigDict(
        alias_generator=camel,
        allow_inf_nan=False,
        defer_build=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        validate_by_name=True,
    )

    null_removes: ClassVar[bool] = False
    """Whether a field written as null asks for nothing at all, rather than for its default."""
    inherited_help: ClassVar[dict[str, str]] = {}
    """By manifest key, what a field of a base class means in this model."""

    def as_written(self) -> dict[str, Any]:
        """The fields that have a value, under their manifest keys."""
        return self.model_dump(by_alias=True, exclude_none=True)
