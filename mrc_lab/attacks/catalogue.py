"""Attacks by name, and from the settings that an output recorded."""

from collections.abc import Callable, Mapping
from typing import Any

from .._runtime.settings import changed, require_known
from .base import Attack
from .controls import CopyQuestion, RandomWords
from .gradient import GradientAttack
from .mixed import MixedAttack
from .rules import AddAnsCtx, AddNegAns, AddSentDiverse, AddSentGenerated, AddSentMod
from .search import AddAny, AddAnyExtend, AddCommon
from .swaps import SwapSearch

Method = Attack | str | Mapping[str, Any]

ATTACKS: dict[str, Callable[[], Attack]] = {
    "gradient": GradientAttack,
    "gradient-paper": GradientAttack.paper,
    "gradient-teaching": GradientAttack.teaching,
    **{kind.name: kind for kind in (MixedAttack, SwapSearch, AddAny, AddCommon, AddAnyExtend)},
    **{kind.name: kind for kind in (RandomWords, CopyQuestion)},
    **{kind.name: kind for kind in (AddSentGenerated, AddSentMod, AddSentDiverse, AddAnsCtx, AddNegAns)},
}


def resolve(method: Method) -> Attack:
    """The attack that `method` is, names, or holds the recorded settings of."""
    if isinstance(method, Attack):
        return method
    if not isinstance(method, str | Mapping):
        raise TypeError(f"An attack is a name, an Attack instance or its settings, not {method!r}.")
    settings: dict[str, Any] = {"name": method} if isinstance(method, str) else dict(method)
    name = settings.pop("name", "")
    if name == AddSentDiverse.name and (
        other := settings.pop("with", None)
    ):  # as Table 2's `both` records it
        name, settings = (
            MixedAttack.name,
            {k: v for k, v in other.items() if k != "name"} | {"rules": 0.5, "loose": 0},
        )
    if name in ATTACKS:
        return changed(ATTACKS[name](), settings)
    if name in Attack.defined:
        require_known(Attack.defined[name], settings)
        return Attack.defined[name](**settings)
    hint = (
        "AddSent is a published file, which `load_examples` opens"
        if name == "addsent"
        else "Or define its class"
    )
    raise ValueError(f"There is no attack {name!r}. Choose from {', '.join(ATTACKS)}. {hint}.")
