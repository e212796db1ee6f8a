"""Running an attack against a reader, and judging each edit by the reader's ordinary answers."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from .._runtime.hardware import frozen_weights
from .._runtime.settings import changed
from ..examples import Example, Prediction, labelled
from ..metrics import merit
from ..readers import Reader
from .base import Attack, AttackResult, Edit, StepCallback
from .catalogue import Method, resolve

SEARCHED = ("loss", "soft_fooled", "stage", "answer")  # what a result takes over from its edit


def attack(
    reader: Reader,
    examples: Sequence[Example],
    method: Method = "sentence",
    *,
    answer: str | Sequence[str] | None = None,
    seed: int = 0,
    trace: bool = False,
    callback: StepCallback | None = None,
    progress: bool = False,
) -> list[AttackResult]:
    """Insert a text into each of `examples` and see what `reader` makes of it: one result each, in order.

    `method` is an attack, its name or its recorded settings, and `seed` fixes its draws. A gradient attack
    passes each of its steps to `callback`, and keeps them if `trace` is set. `progress` shows a bar.
    `answer` is the wrong answer to steer the reader to, or one for each example.
    """
    examples = labelled(examples, "an attack", unanswerable=True)
    method = resolve(method) if answer is None else steered(resolve(method), answer, examples)
    answerable = [example for example in examples if example.answers]  # the others are skipped
    traces = defaultdict(list)

    def on_step(step: Any) -> None:
        if trace:
            traces[step.original.id].append(step)
        if callback:
            callback(step)

    made = method.edits(reader, answerable, seed=seed, on_step=on_step)
    bar = tqdm(made, method.name, len(answerable), unit="question", disable=not (progress and answerable))
    with reader.one_job():
        with frozen_weights(reader.device):
            edits = {edit.original.id: edit for edit in bar}
        results = judged(reader, [edits.get(e.id) or Edit(e, None) for e in examples], progress=progress)
    return [replace(result, trace=traces[result.original.id]) for result in results] if trace else results


def steered(method: Attack, answer: str | Sequence[str], examples: Sequence[Example]) -> Attack:
    if not hasattr(method, "answer"):
        raise ValueError(
            f"{method.name} cannot aim at a chosen answer. The default attack and `gradient` can."
        )
    if isinstance(answer, Sequence) and not isinstance(answer, str):
        if len(answer) != len(examples):
            raise ValueError(f"There are {len(answer)} chosen answers for {len(examples)} examples.")
        return changed(method, {"answer": {e.id: own for e, own in zip(examples, answer, strict=True)}})
    return changed(method, {"answer": answer})


def judged(reader: Reader, edits: Sequence[Edit], *, progress: bool = False) -> list[AttackResult]:
    clean = reader.predict([edit.original for edit in edits], progress=progress)
    unread = [edit.example for edit in edits if edit.example and not edit.prediction]
    read = {p.id: p for p in reader.predict(unread, progress=progress)}

    def result(edit: Edit, before: Prediction) -> AttackResult:
        example, position, after = edit.original, None, before
        if edit.example:
            example, position = edit.example, insertion_point(edit.original, edit.example)
            after = edit.prediction or read[example.id]
        found = {name: getattr(edit, name) for name in SEARCHED}
        return AttackResult(edit.original, example, position, before, after, edit.cost, **found)

    return list(map(result, edits, clean))


def answered_correctly(
    reader: Reader, examples: Sequence[Example], count: int, *, seed: int = 0
) -> list[Example]:
    """`count` of `examples` that `reader` answers correctly, or all if there are fewer, drawn by `seed`."""
    if count < 1:
        raise ValueError(f"Ask for at least 1 correctly answered question, not {count}.")
    waiting = [e for e in random.Random(seed).sample(examples, len(examples)) if not e.unanswerable]
    correct: list[Example] = []
    while waiting and (missing := count - len(correct)) > 0:
        batch, waiting = waiting[:missing], waiting[missing:]
        correct += [p.example for p in reader.predict(batch) if merit(p) == 1]
    return correct


def insertion_point(original: Example, edited: Example) -> int:
    """Where in the original passage the first text went; `insert` may have put a space in front of it."""
    start = edited.new_insertions(original)[0].start
    return start if edited.context[:start] == original.context[:start] else start - 1
