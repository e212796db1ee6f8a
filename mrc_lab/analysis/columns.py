"""The test sets behind a report's columns. A fixed set is built once and is the same for every reader."""

import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

from tqdm import tqdm

from .. import storage
from ..attacks import Attack, TextAttack
from ..data import load_examples, save_examples
from ..examples import Example
from ..metrics import Aggregate
from ..readers import Reader

CLEAN = "DEV"
PUBLISHED = {"addsent": "AS", "addonesent": "AOS"}
LABELS = {
    "addsent-generated": "AS-gen",
    "addsentmod": "AS-mod",
    "addany": "AA",
    "addanyextend": "AAE",
    "addansctx": "AAC",
    "addnegans": "ANA",
}
SQUAD_ID = re.compile(r"[0-9a-f]{24}")


@dataclass(frozen=True)
class Column:
    label: str
    description: str
    examples: Sequence[Example]
    offered: int  # questions that the attack was tried on
    aggregate: Aggregate = "mean"
    source: str | None = None  # the fingerprint of the reader that the texts were searched against


def published_rows(name: str, examples: Sequence[Example]) -> list[Example]:
    """AddSent's or AddOneSent's rows for these questions. OSError if the file is needed and missing."""
    if not any(SQUAD_ID.fullmatch(example.id) for example in examples):
        return []
    rows, ours = load_examples(name), {(e.id, e.question.strip(), e.context.strip()) for e in examples}
    shared = {row.id for row in rows if (row.id, row.question.strip(), row.context.strip()) in ours}
    return [row for row in rows if row.question_id in shared]


def published_columns(name: str, rows: Sequence[Example], offered: int) -> list[Column]:
    label, origin = PUBLISHED[name], f"Jia and Liang's published {name}"
    return [
        Column(f"{label} worst", f"{origin}, each question's worst attacked row", rows, offered, "worst"),
        Column(f"{label} mean", f"{origin}, the mean over all rows, clean ones included", rows, offered),
    ]


def fixed_column(
    name: str,
    method: Attack,
    examples: Sequence[Example],
    *,
    source: Reader | None,
    seed: int,
    cache: bool,
    progress: bool,
) -> Column:
    """The examples that `method` could edit, from the cache if they are there."""
    searched = None if isinstance(method, TextAttack) or source is None else source.fingerprint()
    made = {"attack": method.settings(), "seed": seed, "reader_fingerprint": searched}
    made |= {"precision": source.precision} if source and searched else {}
    key = storage.fingerprint([made, storage.VERSION, list(examples)])
    path = storage.cache_folder() / "sets" / f"{method.name}-{key}.json"
    cache = cache and type(method).__module__.startswith("mrc_lab.")  # a user's code may have changed
    if cache and path.exists():
        edited = load_examples(path)
    else:
        edited = edited_examples(method, examples, source, seed=seed, progress=progress)
        if cache and edited:
            save_examples(edited, path, overwrite=True, record=made)
    description = f"{name}, " + (
        "searched against the source reader" if searched else "made without a reader"
    )
    return Column(LABELS.get(name, name), description, edited, len(examples), source=searched)


def edited_examples(
    method: Attack, examples: Sequence[Example], reader: Reader | None, *, seed: int, progress: bool
) -> list[Example]:
    if isinstance(method, TextAttack):
        return [example for example in method.write(examples, seed=seed) if example]
    assert reader is not None
    announce_cost(method, examples, reader)
    edits = method.edits(reader, examples, seed=seed)
    bar = tqdm(edits, method.name, len(examples), unit="question", disable=not progress)
    edited = {edit.original.id: edit.example for edit in bar}
    return [example for original in examples if (example := edited[original.id])]


def announce_cost(method: Attack, examples: Sequence[Example], reader: Reader) -> None:
    """Say on standard error how long a search could take here, from the time of a few passes."""
    if not type(method).__module__.startswith("mrc_lab."):  # we know the budgets of our own attacks only
        return
    passes = method.most_passes
    probe, started = examples[:8], time.perf_counter()
    reader.predict(probe)
    minutes = (time.perf_counter() - started) / len(probe) * passes * len(examples) / 60
    print(
        f"{method.name}: {len(examples)} questions, each up to {passes:,} model passes: at worst about "
        f"{minutes:,.0f} minutes here. A question stops as soon as the reader is fooled.",
        file=sys.stderr,
    )
