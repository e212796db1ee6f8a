"""Setting a veto's margin: the strongest defence whose cost on held-out clean text is within a budget."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from statistics import fmean

import torch
from tqdm import tqdm

from .._runtime import processes
from ..examples import Example
from ..intervals import bootstrap_interval, with_unseen
from ..metrics import answer_words, f1
from ..readers import VetoedReader
from ..readers.batch import StartEnd, group_by_length
from ..readers.veto import CAUTIOUS_MARGIN, veto
from .fit import Row

MARGINS = (0.5, 1.0, 1.5, 2.0, CAUTIOUS_MARGIN, 4.0, 6.0, 9.0, None)  # strongest first; None is no veto
# On articles that a reader was trained on, F1 says little about others. So changed answers are limited too.
CHANGED_FOR_A_POINT = 1.5  # percent of the answers, for each point of the budget


def answers_by_margin(reader: VetoedReader, examples: Sequence[Example], progress: bool) -> list[list[str]]:
    """From one reading of each example: its answer at each of `MARGINS`, then the retrained reader's."""
    reader.prepare(examples)
    found: dict[int, list[str]] = {}
    sizes = [len(example.question) + len(example.context) for example in examples]
    groups = list(group_by_length(sizes, 32 * reader.batch_tokens, fewest=32 * reader.batch_tokens))
    with reader.evaluating(), torch.no_grad():
        for group in tqdm(groups, "measuring", unit="batch", disable=not (progress and groups)):
            encoded = [reader.encode(examples[i]) for i in group]
            untouched, retrained = reader.within_memory(partial(reader.both_readings, encoded))
            readings = [
                *(veto(untouched, retrained, margin, reader.abstains) for margin in MARGINS),
                retrained,
            ]
            decoded = [reader.decode(encoded, StartEnd(*reading)) for reading in readings]
            found |= {i: [spans[place][0].text for spans in decoded] for place, i in enumerate(group)}
    return [found[i] for i in range(len(examples))]


def effects(reader: VetoedReader, examples: Sequence[Example], name: str, progress: bool) -> list[Row]:
    """For each margin, under keys that start with `name`."""
    answers = processes.shared_out(partial(answers_by_margin, reader, progress=progress), examples)
    by_margin = [[own[i] for own in answers] for i in range(len(MARGINS))]
    found = (effect(by_margin[-1], after, examples) for after in by_margin)
    return [{f"{name}_{key}": value for key, value in row.items()} for row in found]


def effect(before: list[str], after: list[str], examples: Sequence[Example]) -> Row:
    """F1, its change from the untouched reader's, and how many answers are others."""
    if not examples:
        return {"f1": None, "n": 0}
    changes = [100 * (f1(new, e) - f1(old, e)) for new, old, e in zip(after, before, examples, strict=True)]
    return {
        "f1": 100 * fmean(map(f1, after, examples)),
        "n": len(examples),
        "change": fmean(changes),
        "interval": list(with_unseen(fmean(changes), bootstrap_interval(changes), len(changes), -100)),
        "changed": sum(
            answer_words(new) != answer_words(old) for new, old in zip(after, before, strict=True)
        ),
    }


def calibrate(
    reader: VetoedReader, clean: Sequence[Example], attacked: Sequence[Example], budget: float, progress: bool
) -> Row:
    """The chosen margin with its cost and gain, and under "curve" those of every margin."""
    costs, gains = effects(reader, clean, "clean", progress), effects(reader, attacked, "attacked", progress)
    curve = [{"margin": margin} | costs[i] | gains[i] for i, margin in enumerate(MARGINS)]
    return choose(curve, budget) | {"curve": curve}


def choose(curve: Sequence[Row], budget: float) -> Row:
    """Going from no veto to the strongest, the last point before the budget is first broken."""
    n = curve[0]["clean_n"]
    is_measured = n * budget >= 100  # otherwise a single lost answer is more than the whole budget

    def is_allowed(point: Row) -> bool:
        if point["margin"] is not None and point["margin"] < CAUTIOUS_MARGIN and not is_measured:
            return False
        if not n:
            return True
        allowed, changed = max(budget, 100 / n), 100 * point["clean_changed"] / n
        return point["clean_change"] >= -allowed and changed <= CHANGED_FOR_A_POINT * allowed

    *_, strongest = takewhile(is_allowed, reversed(curve))
    return strongest | {"is_measured": is_measured}


def describe(row: Row) -> str:
    """What `calibrate` found, for the user."""

    def change(name: str) -> str:
        return "{:+.1f} F1 (95%: {:+.1f} to {:+.1f})".format(row[f"{name}_change"], *row[f"{name}_interval"])

    if row["margin"] is None:
        return "No margin kept the cost on clean text within the budget, so the veto is off: nothing changes."
    lines = [
        f"The veto's margin is {row['margin']:g}, the strongest within the budget."
        if row["is_measured"]
        else f"Too little was held out to choose the margin, so it is a cautious {row['margin']:g}."
    ]
    if row["clean_n"]:
        lines.append(
            f"Cost: {change('clean')} on {row['clean_n']} held-out clean questions, of whose answers "
            f"{row['clean_changed']} changed. If the reader has met those before, new text may cost more."
        )
    if row["attacked_n"]:
        lines.append(
            f"Gain: {change('attacked')} on {row['attacked_n']} short held-out passages, with texts of the "
            "kinds that it was trained on. Other attacks may gain less."
        )
    return "\n".join(lines)
