"""Attacks by name, and the call that runs one against a reader."""

import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tqdm import tqdm

from ..examples import Example, Prediction, labelled
from ..metrics import f1
from ..readers import Reader
from ..settings import changed
from .base import Attack, AttackResult, Edit, StepCallback, TextAttack
from .controls import CopyQuestion, RandomWords
from .gradient import GradientAttack
from .mixed import MixedAttack
from .rules import AddAnsCtx, AddNegAns, AddSentDiverse, AddSentGenerated, AddSentMod
from .search import AddAny, AddAnyExtend, AddCommon
from .swaps import SwapSearch

__all__ = ["ATTACKS", "Attack", "AttackResult", "Method", "TextAttack", "attack", "resolve"]

Method = Attack | str | Mapping[str, Any]

ATTACKS: dict[str, Callable[[], Attack]] = {
    "gradient": GradientAttack,
    "gradient-paper": GradientAttack.paper,
    "gradient-teaching": GradientAttack.teaching,
    "mixed": MixedAttack,
    "gcg": SwapSearch,
    **{kind.name: kind for kind in (AddAny, AddCommon, AddAnyExtend, RandomWords, CopyQuestion)},
    **{kind.name: kind for kind in (AddSentGenerated, AddSentMod, AddSentDiverse, AddAnsCtx, AddNegAns)},
}


def resolve(method: Method) -> Attack:
    """An attack from itself, its name, or the settings that a saved output recorded."""
    if isinstance(method, Attack):
        return method
    if not isinstance(method, str | Mapping):
        raise TypeError(f"An attack is a name, an Attack instance or its settings, not {method!r}.")
    settings = {"name": method} if isinstance(method, str) else dict(method)
    if (name := settings.pop("name", None)) not in ATTACKS:
        hint = " AddSent is a published file, which `load_examples` opens." if name == "addsent" else ""
        raise ValueError(f"There is no attack {name!r}. Choose from {', '.join(ATTACKS)}.{hint}")
    return changed(ATTACKS[name](), settings)


def attack(
    reader: Reader,
    examples: Sequence[Example],
    method: Method = "gradient",
    *,
    seed: int = 0,
    trace: bool = False,
    callback: StepCallback | None = None,
    progress: bool = False,
) -> list[AttackResult]:
    """Insert a text into each example and see what the reader makes of it: one result each, in order.

    A gradient attack passes each of its steps to `callback`, and keeps them if `trace` is set.
    """
    method = resolve(method)
    examples = labelled(examples, "an attack")
    traces = defaultdict(list)

    def on_step(step: Any) -> None:
        if trace:
            traces[step.original.id].append(step)
        if callback:
            callback(step)

    made = method.edits(reader, examples, seed=seed, on_step=on_step)
    bar = tqdm(
        made, total=len(examples), desc=method.name, unit="question", disable=not (progress and examples)
    )
    edits = {edit.original.id: edit for edit in bar}
    clean = reader.predict(examples, progress=progress)
    unread = [edit.example for edit in edits.values() if edit.example and not edit.prediction]
    read = {p.id: p for p in reader.predict(unread, progress=progress and bool(unread))}

    def result(edit: Edit, before: Prediction) -> AttackResult:
        if edit.example is None:
            return AttackResult(edit.original, edit.original, None, before, before, edit.cost)
        return AttackResult(
            edit.original,
            edit.example,
            insertion_point(edit.original, edit.example),
            before,
            edit.prediction or read[edit.example.id],
            edit.cost,
            edit.loss,
            edit.soft_fooled,
            traces[edit.original.id] if trace else None,
        )

    return [result(edits[example.id], before) for example, before in zip(examples, clean, strict=True)]


def answered_correctly(
    reader: Reader, examples: Sequence[Example], count: int, *, seed: int = 0
) -> list[Example]:
    """`count` examples at random from those that the reader answers with F1 1, or all if there are fewer."""
    if count < 1:
        raise ValueError(f"Ask for at least 1 correctly answered question, not {count}.")
    waiting = random.Random(seed).sample(examples, len(examples))
    correct: list[Example] = []
    while waiting and (missing := count - len(correct)) > 0:
        batch, waiting = waiting[:missing], waiting[missing:]
        correct += [p.example for p in reader.predict(batch) if f1(p.text, p.example) == 1]
    return correct


def insertion_point(original: Example, edited: Example) -> int:
    """Where in the original passage the text went; `insert` may have put a space in front of it."""
    assert edited.insertion is not None
    start = edited.insertion.start
    return start if edited.context[:start] == original.context[:start] else start - 1
