"""Checks for the frozen dataclasses that hold settings, which may come from a file or a command line."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

Chosen = TypeVar("Chosen")
Share = Annotated[float, Field(ge=0, le=1)]


class Settings:
    """A dataclass that inherits from this has its fields checked against their annotations."""

    def __post_init__(self) -> None:
        for name, adapter in validators(type(self)).items():  # type: ignore[arg-type]
            if isinstance(value := getattr(self, name), list):  # JSON has no tuples
                object.__setattr__(self, name, value := tuple(value))
            try:
                adapter.validate_python(value)
            except ValidationError as error:
                wanted = ", or ".join(part["msg"].removeprefix("Input ") for part in error.errors())
                raise ValueError(f"{name} {wanted}, not {value!r}.") from None


@cache
def validators(kind: Any) -> dict[str, TypeAdapter]:
    hints = get_type_hints(kind, include_extras=True)
    strict = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)
    return {field.name: TypeAdapter(hints[field.name], config=strict) for field in fields(kind)}


def changed(settings: Chosen, changes: Mapping[str, Any]) -> Chosen:
    """A copy with some settings changed."""
    require_known(type(settings), changes)
    return replace(settings, **changes)  # type: ignore[type-var]


def require_known(kind: Any, settings: Mapping[str, Any]) -> None:
    known = [field.name for field in fields(kind)]
    if unknown := [name for name in settings if name not in known]:
        raise ValueError(
            f"{kind.__name__} has no setting {unknown[0]!r}. It has: {', '.join(known) or 'none'}."
        )
