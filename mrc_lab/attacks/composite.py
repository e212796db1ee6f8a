"""An attack that hands part of its work to a `GradientAttack`."""

from collections.abc import Mapping
from typing import Any, Self

from .._runtime.settings import Settings, changed, names_of, require_known
from .base import Attack
from .gradient import GradientAttack


class Composite(Settings, Attack):
    """A dataclass with `init=False`, whose field `tuned` holds that attack.

    A setting that is not its own is that one's, so a command line and a record need only one flat list.
    """

    tuned: GradientAttack

    def __init__(self, **settings: Any) -> None:
        kind = type(self)
        own = names_of(kind)
        require_known(kind, settings, dict.fromkeys([*own, *names_of(GradientAttack)]))
        values = {name: settings.pop(name, getattr(kind, name)) for name in own}
        values["tuned"] = changed(values["tuned"], settings)
        vars(self).update(values)
        self.__post_init__()

    def __getattr__(self, name: str) -> Any:
        if name not in names_of(GradientAttack):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}.")
        return getattr(self.tuned, name)

    def defaults(self, name: str) -> list[Any]:
        return super().defaults(name) or self.tuned.defaults(name)

    def settings(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in names_of(self) if name != "tuned"}
        flat = self.tuned.settings() | {"name": self.name} | own
        return {name: value for name, value in flat.items() if name not in self.unused()}

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        return type(self)(**vars(self) | dict(changes))
