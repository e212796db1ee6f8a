"""Liu et al.'s Table 2 for any readers and data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._runtime import storage
from ..attacks import Attack, TextAttack, resolve
from ..attacks.catalogue import Method
from ..attacks.ensemble import Ensemble
from ..attacks.runner import suited
from ..data import subsample
from ..examples import Example, Prediction, as_list, named_failures
from ..metrics import verdict
from ..readers import BaseReader
from .building import SetBuilder
from .selection import choose_averaged, choose_questions, default_sets, fixed_columns
from .sets import ANY, AVERAGE, CLEAN, FRESH, Column, Wanted, wanted_set
from .worst_case import Answers, document_names, worst_case_column

if TYPE_CHECKING:
    from .result import Report

DEFAULT_LIMIT = 300
DEFAULT_SEARCH_LIMIT = 50
LENIENT = (
    "A reader here writes its answers, so F1 is lenient for every reader: a right answer may be wordy, but "
    "not echo the passage or take up the inserted text."
)
ONLY_STATIC = (
    "No attack here was aimed at a reader itself, so these figures overrate robustness. Leave `sets` out, or "
    'add fresh="ensemble".'
)


def report(
    readers: BaseReader | Mapping[str, BaseReader],
    examples: Sequence[Example],
    *,
    sets: Sequence[Method | storage.PathLike] | None = None,
    source: BaseReader | None = None,
    fresh: Method | None = None,
    limit: int | None = DEFAULT_LIMIT,
    search_limit: int | None = DEFAULT_SEARCH_LIMIT,
    data_name: str = "",
    seed: int = 0,
    cache: bool = True,
    progress: bool = False,
) -> Report:
    """Score `readers` on the clean `examples`, which it calls `data_name`, and on the same adversarial sets.

    `sets` are static: attacks, files that `attack` saved, "addsent" or "addonesent". By default they are
    AddSent, AddAnsCtx and AddNegAns, and with a `source` reader to search against, AddAny and AddAnyExtend
    too. `fresh` is an adaptive attack, run against each reader itself; unless you name `sets`, it is by
    default "ensemble". `seed` draws at most `limit` questions, and `search_limit` of them for searches.
    With `cache`, a set is built only once, and a search that was stopped goes on.
    `progress` shows bars.
    """
    named = named_readers(readers)
    examples = as_list(examples)
    wanted = wanted_sets(sets, source)
    if fresh is None and sets is None:
        fresh = "ensemble"
    adaptive = None if fresh is None else resolve(fresh)
    lenient = any(reader.writes for reader in named.values())
    notes = [LENIENT] if lenient else []
    if not adaptive:
        notes.append(ONLY_STATIC)

    clean, stored = choose_questions(examples, wanted, limit, seed, notes)
    searched = subsample(clean, search_limit, seed=seed)
    require_every_search(named, adaptive, source, wanted, searched)
    builder = SetBuilder(seed, cache, progress)
    fingerprints = {name: reader.fingerprint() for name, reader in named.items()}

    with ExitStack() as jobs:  # an endpoint keeps its answers until the whole report is made
        for reader in filter(None, [*named.values(), source]):
            jobs.enter_context(reader.one_job())
        shared = [Column(CLEAN, "Clean passages", "the clean questions", clean, len(clean))]
        shared += fixed_columns(wanted, stored, clean, searched, source, builder)
        require_own_labels(shared)
        notes += map(describe, shared)
        shared = [column for column in shared if column.examples]
        averaged = choose_averaged(shared, fingerprints, notes)

        columns = {name: list(shared) for name in named}
        answers = {}
        for name, reader in named.items():
            if adaptive:
                columns[name].append(builder.adaptive_column(adaptive, searched, name, reader, notes))
                notes.append(describe(columns[name][-1]))
            answers[name] = read_columns(reader, columns[name], progress)
            notes += failure_notes(name, answers[name], clean)
            if isinstance(adaptive, Ensemble):
                column, answers[name][ANY] = worst_case_column(columns[name], answers[name], lenient)
                columns[name].append(column)

    record = {
        "mrc_lab": storage.VERSION,
        "data": data_name,
        "models": {name: reader.origin for name, reader in named.items()},
        "sets": [method.settings() if method else Path(name).name for name, method in wanted],
        "fresh": adaptive.settings() if adaptive else None,
        "averaged": averaged,
        "questions_given": len({example.question_id for example in examples}),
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
    return assembled(columns, answers, averaged, notes, record)


def named_readers(readers: BaseReader | Mapping[str, BaseReader]) -> Mapping[str, BaseReader]:
    named = {"reader": readers} if isinstance(readers, BaseReader) else readers
    if not (isinstance(named, Mapping) and named and all(isinstance(r, BaseReader) for r in named.values())):
        raise ValueError("A report needs a reader, or a {name: reader} mapping.")
    return named


def wanted_sets(sets: Sequence[Method | storage.PathLike] | None, source: BaseReader | None) -> list[Wanted]:
    if sets is None:
        sets = default_sets(searched=source is not None)
    wanted = [wanted_set(given) for given in ([sets] if isinstance(sets, str | Path) else sets)]
    if len(set(map(repr, wanted))) < len(wanted):
        raise ValueError("An attack with the same settings can fill only one column of a report.")
    return wanted


def require_every_search(
    readers: Mapping[str, BaseReader],
    adaptive: Attack | None,
    source: BaseReader | None,
    wanted: Sequence[Wanted],
    questions: Sequence[Example],
) -> None:
    """Found out now, and not after the first search has ended."""
    for name, method in wanted:
        if method and not isinstance(method, TextAttack):
            if source is None:
                raise ValueError(f"{name} is searched against a reader: name one as the source.")
            suited(method, source, questions)
    if adaptive:
        for reader in readers.values():
            suited(adaptive, reader, questions)


def require_own_labels(columns: Sequence[Column]) -> None:
    labels = [column.label for column in columns]
    if len(set(labels) - {FRESH, AVERAGE, ANY}) < len(labels):
        raise ValueError(f"Each set needs a name of its own, but they are {', '.join(labels)}.")


def describe(column: Column) -> str:
    covered = len({example.question_id for example in column.examples})
    return f"{column.label}: {column.description}; covers {covered} of {column.offered} questions."


def read_columns(reader: BaseReader, columns: Sequence[Column], progress: bool) -> Answers:
    """For each column's rows and the clean ones. Two files may give one id to different texts."""
    unique = list(dict.fromkeys(example for column in columns for example in column.examples))
    read = dict(zip(unique, reader.predict(unique, progress=progress), strict=True))
    clean = columns[0].examples
    return {column.label: {e.id: read[e] for e in (*clean, *column.examples)} for column in columns}


def failure_notes(name: str, answers: Answers, clean: Sequence[Example]) -> list[str]:
    failed = {p.id: p for by_id in answers.values() for p in by_id.values() if p.failure}
    if not failed:
        return []
    note = f"“{name}” failed on {named_failures(list(failed.values()))}"
    if all(answers[CLEAN][example.id].failure for example in clean):
        raise ValueError(note)
    return [note]


def assembled(
    columns: Mapping[str, Sequence[Column]],
    answers: Mapping[str, Answers],
    averaged: Sequence[str],
    notes: list[str],
    record: dict[str, Any],
) -> Report:
    import pandas as pd

    from .result import Report
    from .tables import scored_rows, summarise

    rows: list[dict[str, Any]] = []
    worst = []
    about = []
    for name, own in columns.items():
        for column in own:
            predictions = answers[name][column.label]
            rows += scored_rows(name, column, predictions, record["lenient"])
            worst += [(name, column.name, p) for p in worst_answers(column, predictions, record["lenient"])]
            failures = sum(bool(predictions[example.id].failure) for example in column.examples)
            about.append(
                (name, column.label, column.name, column.is_static, column.passes, column.offered, failures)
            )

    scores = pd.DataFrame(rows)
    clean = next(iter(columns.values()))[0].examples
    scores["document"] = scores["question_id"].map(document_names(clean))
    cells, differences = summarise(scores, averaged, seed=record["seed"])
    cells = cells.merge(
        pd.DataFrame(about, columns=["reader", "set", "name", "static", "passes", "offered", "failed"]),
        how="left",
    )
    cells["name"] = cells["name"].fillna(f"Average of {', '.join(averaged)}")
    cells["static"] = cells["static"].ne(False)  # as is an average of such sets
    cells["coverage"] = cells["questions"] / cells["offered"]
    return Report(cells.drop(columns="offered"), differences, scores, notes, worst, record)


def worst_answers(column: Column, predictions: Mapping[str, Prediction], lenient: bool) -> list[Prediction]:
    """The two likeliest wrong answers to questions that were answered correctly before the insertion."""
    if column.label.endswith(" mean") or column.label == ANY:  # the same rows as other columns
        return []
    pairs = [(predictions[e.question_id], predictions[e.id]) for e in column.examples if e.is_attacked]
    fooled = [after for before, after in pairs if verdict(before, after, lenient=lenient) == "fooled"]
    return sorted(fooled, key=lambda prediction: -(prediction.probability or 0))[:2]
