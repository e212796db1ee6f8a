"""Attacks by name, and from the settings that an output recorded."""

from collections.abc import Callable, Mapping
from typing import Any

from .._runtime.settings import changed, require_known
from .base import Attack
from .controls import CopyQuestion, RandomWords
from .gradient import GradientAttack
from .mixed import MixedAttack
from .rules import AddAnsCtx, AddNegAns, AddSentDiverse, AddSentGenerated, AddSentMod
from .rules.attacks import PlainLie
from .search import AddAny, AddAnyExtend, AddCommon
from .sentence import SentenceAttack
from .swaps import SwapSearch

Method = Attack | str | Mapping[str, Any]

ATTACKS: dict[str, Callable[[], Attack]] = {
    "sentence": SentenceAttack,
    "gradient": GradientAttack,
    "gradient-paper": GradientAttack.paper,
    "gradient-teaching": GradientAttack.teaching,
    **{kind.name: kind for kind in (MixedAttack, SwapSearch, AddAny, AddCommon, AddAnyExtend)},
    **{kind.name: kind for kind in (RandomWords, CopyQuestion)},
    **{kind.name: kind for kind in (AddSentGenerated, AddSentMod, AddSentDiverse, AddAnsCtx, AddNegAns)},
    PlainLie.name: PlainLie,
}
LABELS = {  # a short label, and a plain name
    "addsent-generated": ("AS-gen", "Lookalike sentence, at the end"),
    "addsentmod": ("AS-mod", "Lookalike sentence, at the start"),
    "addsentdiverse": ("addsentdiverse", "Lookalike sentence, anywhere"),
    "addany": ("AA", "Searched words"),
    "addanyextend": ("AAE", "Searched words, from more choices"),
    "addcommon": ("addcommon", "Searched common words"),
    "addansctx": ("AAC", "Answer sentence without its answer"),
    "addnegans": ("ANA", "Denial of a wrong answer"),
    "lie": ("lie", "A plain lie"),
    "copy": ("copy", "The question's own words"),
    "random": ("random", "Random words"),
    "sentence": ("sentence", "Default attack"),
    "gradient": ("gradient", "Tuned gradient attack"),
    "gradient-paper": ("gradient-paper", "Liu et al.'s gradient attack"),
}


def resolve(method: Method) -> Attack:
    """The attack that `method` is, names, or holds the recorded settings of."""
    if isinstance(method, Attack):
        return method
    if not isinstance(method, str | Mapping):
        raise TypeError(f"An attack is a name, an Attack instance or its settings, not {method!r}.")
    settings: dict[str, Any] = {"name": method} if isinstance(method, str) else dict(method)
    name = settings.pop("name", "")
    if name == AddSentDiverse.name and (other := settings.pop("with", None)):
        # As a version 1 result file records the `both` row of Table 2.
        return resolve(other | {"name": MixedAttack.name, "rules": 0.5, "denials": 0, "loose": 0})
    if name in ATTACKS:
        if settings.get("version") == 2:  # recorded with earlier rules, which today's replace
            del settings["version"]
        return changed(ATTACKS[name](), settings)
    if name in Attack.defined:
        require_known(Attack.defined[name], settings)
        return Attack.defined[name](**settings)
    if name == "addsent":
        raise ValueError("There is no attack 'addsent'. It is a published file, which `load_examples` opens.")
    raise ValueError(f"There is no attack {name!r}. Define its class, or choose from {', '.join(ATTACKS)}.")
