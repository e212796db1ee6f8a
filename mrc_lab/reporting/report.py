"""Liu et al.'s Table 2 for any readers and data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._runtime import storage
from ..attacks import TextAttack, resolve
from ..attacks.catalogue import Method
from ..data import subsample
from ..examples import Example, Prediction, named_failures
from ..metrics import verdict
from ..readers import BaseReader, Reader
from .selection import choose_averaged, choose_questions, default_sets, fixed_columns
from .sets import AVERAGE, CLEAN, FRESH, Column, edited_examples, wanted_set

if TYPE_CHECKING:
    from .result import Report

DEFAULT_LIMIT = 300
DEFAULT_SEARCH_LIMIT = 50
LENIENT = (
    "A reader here writes its answers, so F1 is lenient for every reader: a right answer may be wordy, but "
    "not echo the passage or take up the inserted text."
)


def report(
    readers: Reader | Mapping[str, Reader],
    examples: Sequence[Example],
    *,
    sets: Sequence[Method | storage.PathLike] | None = None,
    source: Reader | None = None,
    fresh: Method | None = None,
    limit: int | None = DEFAULT_LIMIT,
    search_limit: int | None = DEFAULT_SEARCH_LIMIT,
    data_name: str = "",
    seed: int = 0,
    cache: bool = True,
    progress: bool = False,
) -> Report:
    """Score `readers` on the clean `examples`, which it calls `data_name`, and on the same adversarial sets.

    `sets` are attacks, files that `attack` saved, "addsent" or "addonesent"; by default AddSent, AddAnsCtx
    and AddNegAns, and with a `source` reader to search against, AddAny and AddAnyExtend too. `fresh` is an
    attack to run against each reader itself. `seed` draws at most `limit` questions, and `search_limit` of
    them for searches. With `cache`, a fixed set is built only once. `progress` shows bars.
    """
    import pandas as pd

    from .result import Report
    from .tables import scored_rows, summarise

    named = {"reader": readers} if isinstance(readers, BaseReader) else readers
    if not isinstance(named, Mapping) or {isinstance(r, BaseReader) for r in named.values()} != {True}:
        raise ValueError("A report needs a reader, or a {name: reader} mapping.")
    if sets is None:
        sets = default_sets(searched=source is not None)
    sets = [sets] if isinstance(sets, str | Path) else sets
    wanted, adaptive = list(map(wanted_set, sets)), None if fresh is None else resolve(fresh)
    if len({repr(pair) for pair in wanted}) < len(wanted):
        raise ValueError("An attack with the same settings can fill only one column of a report.")
    for name, method in wanted:
        if source is None and method and not isinstance(method, TextAttack):
            raise ValueError(f"{name} is searched against a reader: name one as the source.")

    lenient = any(reader.writes for reader in named.values())
    notes = [LENIENT] * lenient
    clean, stored = choose_questions(examples, wanted, limit, seed, notes)
    searched = subsample(clean, search_limit, seed=seed)
    options: dict[str, Any] = {"source": source, "seed": seed, "cache": cache, "progress": progress}
    columns = [Column(CLEAN, "Clean passages", "the clean questions", clean, len(clean))]
    with ExitStack() as jobs:  # an endpoint keeps its answers until the whole report is made
        for own_reader in filter(None, [*named.values(), source]):
            jobs.enter_context(own_reader.one_job())
        columns += fixed_columns(wanted, stored, clean, searched, options)
        if len(set(labels := [column.label for column in columns]) - {FRESH, AVERAGE}) < len(labels):
            raise ValueError(f"Each set needs a name of its own, but they are {', '.join(labels)}.")
        notes += map(describe, columns)
        columns = [column for column in columns if column.examples]
        fingerprints = {name: reader.fingerprint() for name, reader in named.items()}
        averaged = choose_averaged(columns, fingerprints, notes)

        rows: list[dict[str, Any]] = []
        worst, facts = [], []
        for name, reader in named.items():
            own = list(columns)
            if adaptive:
                edited, passes = edited_examples(adaptive, searched, reader, seed=seed, progress=progress)
                titles = "Attack on this very reader", f"{adaptive.name}, run against {name} itself"
                own.append(Column(FRESH, *titles, edited, len(searched), passes=passes))
                notes.append(describe(own[-1]))
            predictions = answers(reader, own, progress)
            if failed := {p.id: p for by_id in predictions.values() for p in by_id.values() if p.failure}:
                notes.append(f"“{name}” failed on {named_failures(list(failed.values()))}")
                if all(predictions[CLEAN][example.id].failure for example in clean):
                    raise ValueError(notes[-1])
            for column in own:
                rows += scored_rows(name, column, predictions[column.label], lenient)
                worst += [
                    (name, column.name, p) for p in worst_answers(column, predictions[column.label], lenient)
                ]
                failures = sum(bool(predictions[column.label][e.id].failure) for e in column.examples)
                facts.append((name, column.label, column.name, column.passes, column.offered, failures))

    scores = pd.DataFrame(rows)
    cells, differences = summarise(scores, averaged, seed=seed)
    about = pd.DataFrame(facts, columns=["reader", "set", "name", "passes", "offered", "failed"])
    cells = cells.merge(about, how="left")
    cells = cells.fillna({"name": f"Average of {', '.join(averaged)}"})
    cells["coverage"] = cells["questions"] / cells["offered"]
    record = {
        "mrc_lab": storage.VERSION,
        "data": data_name,
        "models": {name: reader.origin for name, reader in named.items()},
        "sets": [method.settings() if method else Path(name).name for name, method in wanted],
        "fresh": adaptive.settings() if adaptive else None,
        "limit": limit,
        "search_limit": search_limit,
        "seed": seed,
        "readers": fingerprints,
        "precision": {name: reader.precision for name, reader in named.items()},
        "abstains": {name: reader.abstains for name, reader in named.items()},
        "lenient": lenient,
        "source": source.fingerprint() if source else None,
        "data_fingerprint": storage.fingerprint(clean),
        "environment": storage.environment(),
    }
    return Report(cells.drop(columns="offered"), differences, scores, notes, worst, record)


def answers(reader: Reader, columns: Sequence[Column], progress: bool) -> dict[str, dict[str, Prediction]]:
    """By column, for its rows and the clean ones. Two files may give one id to different texts."""
    unique = list(dict.fromkeys(example for column in columns for example in column.examples))
    read = dict(zip(unique, reader.predict(unique, progress=progress), strict=True))
    return {c.label: {e.id: read[e] for e in (*columns[0].examples, *c.examples)} for c in columns}


def describe(column: Column) -> str:
    covered = len({example.question_id for example in column.examples})
    return f"{column.label}: {column.description}; covers {covered} of {column.offered} questions."


def worst_answers(column: Column, predictions: Mapping[str, Prediction], lenient: bool) -> list[Prediction]:
    """The two likeliest wrong answers to questions that were answered correctly before the insertion."""
    if column.label.endswith(" mean"):  # the same rows as the column beside it
        return []
    pairs = [(predictions[e.question_id], predictions[e.id]) for e in column.examples if e.is_attacked]
    fooled = [after for before, after in pairs if verdict(before, after, lenient=lenient) == "fooled"]
    return sorted(fooled, key=lambda prediction: -(prediction.probability or 0))[:2]
