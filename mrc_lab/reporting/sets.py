"""The test sets behind a report's columns. A fixed set is built once and is the same for every reader."""

import os
import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from .._runtime import storage
from ..attacks import ATTACKS, Attack, TextAttack, resolve
from ..attacks.catalogue import LABELS, Method
from ..data import load_examples, save_examples
from ..examples import Example
from ..metrics import Aggregate
from ..readers import Reader

CLEAN, FRESH, AVERAGE = "DEV", "fresh", "average"
PUBLISHED = {"addsent": ("AS", "AddSent"), "addonesent": ("AOS", "AddOneSent")}
LOOKALIKE = "the question, changed in one place and made a statement with a wrong answer"
MADE_FROM = dict.fromkeys(("addsent-generated", "addsentmod", "addsentdiverse"), LOOKALIKE) | {
    "addansctx": "a copy of the sentence that holds the answer, with the answer taken out",
    "addnegans": "a copy of the sentence that holds the answer, with “not” and a wrong answer",
}
TABLE_2 = ("AS-gen", "AA", "AAE", "AAC", "ANA")  # beside the published AddSent
SQUAD_ID = re.compile(r"[0-9a-f]{24}")

# An attack with the name that it was asked for by, or the name or path of a file of attacked examples.
Wanted = tuple[str, Attack | None]


@dataclass(frozen=True)
class Column:
    label: str
    name: str
    description: str
    examples: Sequence[Example]
    offered: int  # questions that the attack was tried on
    aggregate: Aggregate = "mean"
    source: str | None = None  # the fingerprint of the reader that the texts were searched against
    passes: float = 0.0  # of a model, that the search spent on each question
    in_table_2: bool = False


def wanted_set(given: Method | storage.PathLike) -> Wanted:
    if isinstance(given, os.PathLike) or (isinstance(given, str) and is_file_name(given)):
        return str(given), None
    # Two presets of one attack share their own name.
    return given if isinstance(given, str) else resolve(given).name, resolve(given)


def is_file_name(name: str) -> bool:
    return name in PUBLISHED or name.lower().endswith((".json", ".json.gz"))


def stored_rows(name: str, examples: Sequence[Example]) -> list[Example]:
    """A published or saved set's rows for these questions. OSError if the file is needed and missing."""
    if name in PUBLISHED and not any(SQUAD_ID.fullmatch(example.id) for example in examples):
        return []
    ours, rows = {example.id: example for example in examples}, load_examples(name)

    def is_shared(row: Example) -> bool:
        """Two files can give one id to different questions."""
        clean = ours.get(row.question_id)
        if clean is None or clean.question.split() != row.question.split():
            return False
        passages = {"".join(example.context.split()) for example in (clean, row.without_insertions()[0])}
        return len(passages) == 1 or (row.is_attacked and not row.insertion)

    return list(filter(is_shared, rows))


def stored_columns(name: str, rows: Sequence[Example], offered: int) -> list[Column]:
    if name not in PUBLISHED:
        file, attacked = Path(name).name, [row for row in rows if row.is_attacked]
        label = file.removesuffix(".gz").removesuffix(".json")
        return [Column(label, f"Saved texts: {label}", f"the attacked rows of {file}", attacked, offered)]
    (label, title), origin = PUBLISHED[name], f"Jia and Liang's published {name}"
    worst = f"{label} worst", f"{title}, worst case", f"{origin}, each question's worst attacked row"
    mean = f"{label} mean", f"{title}, mean", f"{origin}, the mean over all rows, clean ones included"
    in_table_2 = name == "addsent"
    return [Column(*worst, rows, offered, "worst", in_table_2=in_table_2), Column(*mean, rows, offered)]


def changed_settings(name: str, method: Attack) -> str:
    """Those that differ from what the name stands for, such as "queries=600"."""
    usual = ATTACKS[name]().settings() if name in ATTACKS else {"name": name}
    return ", ".join(f"{key}={value}" for key, value in method.settings().items() if usual.get(key) != value)


def is_ours(instance: object) -> bool:
    return type(instance).__module__.startswith("mrc_lab.")


def fixed_column(
    name: str,
    method: Attack,
    examples: Sequence[Example],
    *,
    is_repeated: bool,
    source: Reader | None,
    seed: int,
    cache: bool,
    progress: bool,
) -> Column:
    """The examples that `method` could edit, from the cache if they are there."""
    source = None if isinstance(method, TextAttack) else source
    searched = source.fingerprint() if source else None
    made = {"attack": method.settings(), "seed": seed, "reader_fingerprint": searched}
    made |= {"precision": source.precision} if source else {}
    key = storage.fingerprint([made, storage.code_fingerprint(), list(examples)])
    path = storage.cache_folder() / "sets" / f"{key}.json"
    # Other code may have been edited, and the model behind a name replaced.
    cache = cache and is_ours(method) and (not source or (is_ours(source) and not source.writes))
    if cache and path.exists():
        edited, passes = load_examples(path), storage.read_json(path)["record"]["passes"]
    else:
        edited, passes = edited_examples(method, examples, source, seed=seed, progress=progress)
        if cache and edited:
            save_examples(edited, path, overwrite=True, record=made | {"passes": passes})
    (label, title), changes = LABELS.get(name, (name, name)), changed_settings(name, method)
    in_table_2 = label in TABLE_2 and is_ours(method) and not changes
    if changes:
        label, title = f"{label}({changes})" if is_repeated else label, f"{title} ({changes})"
    how = f"searched against {source.origin}" if source else "made without a reader"
    description = f"{MADE_FROM.get(name, f'the attack {name}')}; {how}"
    return Column(label, title, description, edited, len(examples), "mean", searched, passes, in_table_2)


def edited_examples(
    method: Attack, examples: Sequence[Example], reader: Reader | None, *, seed: int, progress: bool
) -> tuple[list[Example], float]:
    """And the mean passes. A question on which a search found no text stays in, as it was."""
    if reader and is_ours(method) and method.most_passes:  # we know the budgets of our own attacks only
        announce_cost(method, examples, reader)
    made = method.edits(reader, examples, seed=seed)  # type: ignore[arg-type]
    bar = tqdm(made, method.name, len(examples), unit="question", disable=not (progress and reader))
    edits = {edit.original.id: edit for edit in bar}
    tried = [edit for example in examples if (edit := edits[example.id]).example or edit.cost.forward]
    passes = fmean([edit.cost.forward + edit.cost.backward for edit in tried] or [0])
    return [edit.example or edit.original for edit in tried], passes


def announce_cost(method: Attack, examples: Sequence[Example], reader: Reader) -> None:
    """Say on standard error how long a search could take here, from the time of a few passes."""
    passes, probe, started = method.most_passes, examples[:8], time.perf_counter()
    reader.predict(probe)
    minutes = (time.perf_counter() - started) / len(probe) * passes * len(examples) / 60
    print(
        f"{method.name}: {len(examples)} questions, each up to {passes:,} model passes: at worst about "
        f"{minutes:,.0f} minutes here. A question stops as soon as the reader is fooled.",
        file=sys.stderr,
    )
