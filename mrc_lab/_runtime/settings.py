"""Checks for the frozen dataclasses that hold settings, which may come from a file or a command line."""

from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from functools import cache
from types import GenericAlias
from typing import Annotated, Any, TypeVar, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

Chosen = TypeVar("Chosen")
Share = Annotated[float, Field(ge=0, le=1)]


class UnusedSetting(ValueError):
    """The setting `name` would have no effect."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class Settings:
    """A dataclass that inherits from this has its fields checked against their annotations."""

    def __post_init__(self) -> None:
        for name, adapter in validators(type(self)).items():  # type: ignore[arg-type]
            value = getattr(self, name)
            if isinstance(value, list):  # JSON has no tuples
                value = tuple(value)
                object.__setattr__(self, name, value)
            try:
                adapter.validate_python([value])
            except ValidationError as error:
                wanted = ", or ".join(part["msg"].removeprefix("Input ") for part in error.errors())
                raise ValueError(f"{name} {wanted}, not {value!r}.") from None
        for name, reason in self.unused().items():
            if getattr(self, name) not in self.defaults(name):
                raise UnusedSetting(f"{name} does nothing {reason}.", name)

    def unused(self) -> dict[str, str]:
        """The settings that have no effect, given the others, and why. They must keep their defaults."""
        return {}

    def defaults(self, name: str) -> list[Any]:
        return [vars(kind)[name] for kind in type(self).__mro__ if name in vars(kind)]


@cache
def validators(kind: Any) -> dict[str, TypeAdapter]:
    hints = get_type_hints(kind, include_extras=True)
    strict = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)
    # In a list, because pydantic takes no configuration for a field that is a dataclass itself.
    listed: dict[str, Any] = {name: GenericAlias(list, hints[name]) for name in names_of(kind)}
    return {name: TypeAdapter(hint, config=strict) for name, hint in listed.items()}


def names_of(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def changed(settings: Chosen, changes: Mapping[str, Any]) -> Chosen:
    """A copy with some settings changed."""
    require_known(type(settings), changes)
    return replace(settings, **changes)  # type: ignore[type-var]


def require_known(kind: Any, given: Collection[str], known: Collection[str] | None = None) -> None:
    known = names_of(kind) if known is None else known
    for name in given:
        if name not in known:
            listed = ", ".join(known) or "none"
            raise UnusedSetting(f"{kind.__name__} has no setting {name!r}. It has: {listed}.", name)
