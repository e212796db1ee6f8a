"""Checks for the frozen dataclasses that hold settings, which may come from a file or a command line."""

import math
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin

Settings = TypeVar("Settings")


def check_settings(
    settings: Any, *, positive: Collection[str] = (), non_negative: Collection[str] = ()
) -> None:
    for setting in fields(settings):
        name, value = setting.name, getattr(settings, setting.name)
        if isinstance(value, list):  # JSON has no tuples
            object.__setattr__(settings, name, value := tuple(value))
        if not fits(value, setting.type):
            wanted = setting.type.__name__ if isinstance(setting.type, type) else str(setting.type)
            raise ValueError(f"{name} must be {wanted.replace('typing.Literal', 'one of ')}, not {value!r}.")
        if value is not None and ((name in positive and value <= 0) or (name in non_negative and value < 0)):
            raise ValueError(f"{name} must be {'above' if name in positive else 'at least'} 0, not {value}.")


def fits(value: Any, kind: Any) -> bool:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return any(fits(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if origin is tuple:
        return isinstance(value, tuple) and bool(value) and all(fits(item, arguments[0]) for item in value)
    if kind is float:
        return isinstance(value, int | float) and math.isfinite(value)
    return isinstance(value, kind)


def changed(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A copy with some settings changed."""
    known = [setting.name for setting in fields(settings)]  # type: ignore[arg-type]
    if unknown := [name for name in changes if name not in known]:
        choices = ", ".join(known) or "none"
        raise ValueError(f"{type(settings).__name__} has no setting {unknown[0]!r}. It has: {choices}.")
    return replace(settings, **changes)  # type: ignore[type-var]
