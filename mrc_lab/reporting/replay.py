"""What the guard would change: it checks the answers that a reader has already given.

The texts were searched against the reader alone, so this flatters the guard, as any static test does.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .._runtime import storage
from ..defences.guard import GuardedReader, guard
from ..examples import Prediction
from ..metrics import is_fooled, prediction_score, verdict
from ..readers import BaseReader
from .sets import ANY, CLEAN, Tested

NOT_MEASURED = "What the guard would change is not measured, because its checker could not be run: {}"


def replays(tested: Mapping[str, Tested], lenient: bool, notes: list[str]) -> list[dict[str, Any]]:
    """A row for each reader that was fooled, unless the report has attacked it inside the guard too."""
    try:
        return [
            {"reader": name} | row
            for name, own in unguarded(tested)
            if (row := replayed(own.reader, before_and_after(own), lenient))
        ]
    except (OSError, ValueError, MemoryError) as error:
        notes.append(NOT_MEASURED.format(storage.first_line(error)))
        return []


def unguarded(tested: Mapping[str, Tested]) -> Iterator[tuple[str, Tested]]:
    guards = [own.reader for own in tested.values() if isinstance(own.reader, GuardedReader)]
    for name, own in tested.items():
        if not any(own.reader is other or own.reader is other.reader for other in guards):
            yield name, own


def before_and_after(tested: Tested) -> list[tuple[Prediction, Prediction]]:
    """Each attacked question's clean answer and its worst one."""
    if ANY not in tested.answers:
        return []
    worst = [tested.answers[ANY][example.id] for example in tested.columns[-1].examples]
    pairs = [(tested.answers[CLEAN][after.example.question_id], after) for after in worst]
    return [(before, after) for before, after in pairs if not (before.failure or after.failure)]


def replayed(
    reader: BaseReader, pairs: Sequence[tuple[Prediction, Prediction]], lenient: bool
) -> dict[str, Any] | None:
    successes = [after for before, after in pairs if verdict(before, after, lenient=lenient) == "fooled"]
    if not successes:
        return None
    guarded = guard(reader)
    clean = [before for before, _ in pairs]
    started = time.perf_counter()
    checked = guarded.check(clean)
    seconds = (time.perf_counter() - started) / len(clean)
    attacked = guarded.check(successes)

    def right(answers: Sequence[Prediction]) -> int:
        return sum(prediction_score(answer, lenient=lenient) == 1 for answer in answers)

    return {
        "successes": len(attacked),
        "still_fooled": sum(is_fooled(answer, lenient=lenient) for answer in attacked),
        "right_again": right(attacked),
        "flagged": sum(answer.is_contested for answer in attacked),
        "clean": len(clean),
        "clean_right_before": right(clean),
        "clean_right": right(checked),
        "clean_flagged": sum(answer.is_contested for answer in checked),
        "seconds": seconds,
    }
