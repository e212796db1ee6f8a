"""An attack on many examples: in parts that a checkpoint keeps, each shared among the processes."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from tqdm import tqdm

from .._runtime import processes
from .._runtime.checkpoint import Checkpoint
from ..data.layouts import given_insertion
from ..examples import Answer, Example, Judge
from ..readers import Reader
from ..readers.contested import as_row, from_row
from .base import Attack, AttackResult, Cost, Edit, TextAttack
from .verdicts import SEARCHED, attack, judged

PASSES_IN_A_PART = {"cpu": 4000, "cuda": 2_000_000}  # at the very most; a few minutes' work
OVERHEAD = 20  # any example's two verdicts, which read the whole passage, weigh as much as this many


def attack_in_parts(
    reader: Reader,
    examples: Sequence[Example],
    method: Attack,
    checkpoint: Checkpoint,
    *,
    seed: int,
    progress: bool,
) -> list[AttackResult]:
    """Like `attack`. The parts never depend on the clock, because a batch decides how its sums round."""
    budget = PASSES_IN_A_PART.get(reader.device.type, 100_000)
    size = checkpoint.remember(
        "size", lambda: max(budget // (OVERHEAD + method.most_passes), 1) * processes.count()
    )
    bar = tqdm(None, method.name, len(examples), unit="question", disable=not (progress and examples))

    def tick(step: Any) -> None:
        bar.update(getattr(step, "edit", None) is not None)

    # A rule may draw on all the examples, and is quick, so its texts are written at once.
    edits = (
        method.edits(None, [e for e in examples if e.answers], seed=seed)
        if isinstance(method, TextAttack)
        else ()
    )
    written = {edit.original.id: edit for edit in edits}

    def work(part: Sequence[Example]) -> list[dict[str, Any]]:
        if written:
            return list(map(stored, judged(reader, [written.get(e.id) or Edit(e, None) for e in part])))
        return list(map(stored, attack(reader, part, method, seed=seed, callback=tick)))

    results: list[AttackResult] = []
    with bar, reader.one_job():
        for first in range(0, len(examples), size):
            part, name = examples[first : first + size], f"from-{first}"
            is_old = checkpoint.holds(name)
            rows = checkpoint.remember(name, partial(processes.shared_out, work, part))
            for row, example in zip(rows, part, strict=True):
                result = restored(row, example, reader.judge)
                is_due = is_old and result.status == "failed"  # the server may have been mended since
                results.append(restored(work([example])[0], example, reader.judge) if is_due else result)
            bar.update(len(results) - bar.n)
    return results


def stored(result: AttackResult) -> dict[str, Any]:
    answers = list(map(as_row, (result.clean_prediction, result.prediction)))
    row = {"example": asdict(result.example), "answers": answers, "cost": asdict(result.cost)}
    return row | {name: getattr(result, name) for name in ("position", *SEARCHED)}


def restored(row: dict[str, Any], original: Example, judge: Judge | None) -> AttackResult:
    saved = row["example"]
    answers, insertion = [Answer(**a) for a in saved["answers"]], given_insertion(saved["insertion"], "It")
    example = replace(
        original, id=saved["id"], context=saved["context"], answers=answers, insertion=insertion
    )
    before, after = map(from_row, row["answers"], (original, example), (judge, judge))
    found = {name: row.get(name) for name in SEARCHED}
    return AttackResult(original, example, row["position"], before, after, Cost(**row["cost"]), **found)
