"""An audit of any readers on any data: an adaptive attack, and the static sets of Liu et al.'s Table 2."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from .._runtime import storage
from ..attacks import Attack, TextAttack, resolve
from ..attacks.catalogue import Method
from ..attacks.ensemble import Ensemble
from ..attacks.pseudo_labels import for_readers
from ..attacks.runner import suited
from ..data import subsample
from ..defences.guard import GuardedReader
from ..examples import Example, as_list, named_failures
from ..readers import BaseReader
from .building import SetBuilder
from .replay import replays
from .selection import choose_averaged, choose_questions, default_sets, fixed_columns, labelled_only, unseen
from .sets import ANY, AVERAGE, CLEAN, FRESH, Answers, Column, Tested, Wanted, wanted_set, with_queries
from .worst_case import worst_case_column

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
PLANTED = "A reader here is a pipeline, so each text is planted as a document of its own, and none is edited."


def report(
    readers: BaseReader | Mapping[str, BaseReader],
    examples: Sequence[Example],
    *,
    sets: Sequence[Method | storage.PathLike] | None = None,
    source: BaseReader | None = None,
    fresh: Method | None = None,
    queries: int | None = None,
    replay: bool = True,
    limit: int | None = DEFAULT_LIMIT,
    search_limit: int | None = DEFAULT_SEARCH_LIMIT,
    trained_on: Sequence[Example] = (),
    data_name: str = "",
    seed: int = 0,
    cache: bool = True,
    progress: bool = False,
) -> Report:
    """Score `readers` on the clean `examples`, which it calls `data_name`, and on the same adversarial sets.

    `sets` are static: attacks, files that `attack` saved, "addsent" or "addonesent". By default they are
    AddSent, AddAnsCtx, AddNegAns, one denial, held-out frames and a plain lie; and with a `source` reader to
    search against, AddAny and AddAnyExtend, of `queries` each. `fresh` is an adaptive attack, run against
    each reader; unless you name `sets`, it is "ensemble", whose successes then `replay` against the guard.
    Questions about a passage of `trained_on` are left out. `seed` draws at most `limit` of the others, and
    `search_limit` of those for searches. With no gold answer, the first reader's clean one counts as right.
    With `cache`, a set is built only once, and a search that was stopped goes on. `progress` shows bars.
    """
    named = named_readers(readers)
    examples = for_readers(list(named.values()), as_list(examples))
    wanted = wanted_sets(sets, source, queries)
    if fresh is None and sets is None:
        fresh = "ensemble"
    adaptive = None if fresh is None else resolve(with_queries(fresh, queries))
    lenient = any(reader.writes for reader in named.values())
    notes = [LENIENT] if lenient else []
    if any(example.as_documents for example in examples):
        notes.append(PLANTED)
    if not adaptive:
        notes.append(ONLY_STATIC)

    clean, stored = choose_questions(unseen(examples, trained_on), wanted, limit, seed, notes)
    builder = SetBuilder(seed, cache, progress)
    fingerprints = {name: reader.fingerprint() for name, reader in named.items()}

    with ExitStack() as jobs:  # until the whole report is made, no clean question is read again
        for name, reader in named.items():
            answers = jobs.enter_context(builder.reading(reader, clean))
            clean = labelled_only(answers, name, notes)
        searched = subsample(clean, search_limit, seed=seed)
        require_every_search(named, adaptive, source, wanted, searched)
        if source:
            jobs.enter_context(builder.reading(source, searched))
        shared = [Column(CLEAN, "Clean passages", "the clean questions", clean, len(clean))]
        shared += fixed_columns(wanted, stored, clean, searched, source, builder)
        require_own_labels(shared)
        notes += map(describe, shared)
        shared = [column for column in shared if column.examples]
        averaged = choose_averaged(shared, fingerprints, notes)

        tested = {}
        for name, reader in named.items():
            own = Tested(reader, list(shared), {}, certified_ids(reader, clean))
            if adaptive:
                own.columns.append(builder.adaptive_column(adaptive, searched, name, reader, notes))
                notes.append(describe(own.columns[-1]))
            own.answers.update(read_columns(reader, own.columns, progress))
            notes += failure_notes(name, own.answers, clean)
            if isinstance(adaptive, Ensemble):
                column, own.answers[ANY] = worst_case_column(own.columns, own.answers, lenient)
                own.columns.append(column)
            tested[name] = own

    record = {
        "mrc_lab": storage.VERSION,
        "data": data_name,
        "models": {name: reader.origin for name, reader in named.items()},
        "sets": [method.settings() if method else Path(name).name for name, method in wanted],
        "fresh": adaptive.settings() if adaptive else None,
        "averaged": averaged,
        "questions_given": len({example.question_id for example in examples}),
        "held_out": bool(trained_on),
        "limit": limit,
        "search_limit": search_limit,
        "seed": seed,
        "readers": fingerprints,
        "precision": {name: reader.precision for name, reader in named.items()},
        "abstains": {name: reader.abstains for name, reader in named.items()},
        "certified": {name: own.certified for name, own in tested.items() if own.certified is not None},
        "lenient": lenient,
        "source": source.fingerprint() if source else None,
        "data_fingerprint": storage.fingerprint(clean),
        "environment": storage.environment(),
    }
    from .assembly import assembled  # which imports pandas

    return assembled(tested, replays(tested, lenient, notes) if replay else [], notes, record)


def named_readers(readers: BaseReader | Mapping[str, BaseReader]) -> Mapping[str, BaseReader]:
    named = {"reader": readers} if isinstance(readers, BaseReader) else readers
    if not (isinstance(named, Mapping) and named and all(isinstance(r, BaseReader) for r in named.values())):
        raise ValueError("A report needs a reader, or a {name: reader} mapping.")
    return named


def wanted_sets(
    sets: Sequence[Method | storage.PathLike] | None, source: BaseReader | None, queries: int | None
) -> list[Wanted]:
    if sets is None:
        sets = default_sets(searched=source is not None)
    wanted = [wanted_set(given, queries) for given in ([sets] if isinstance(sets, str | Path) else sets)]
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


def certified_ids(reader: BaseReader, clean: Sequence[Example]) -> list[str] | None:
    if not isinstance(reader, GuardedReader):
        return None
    return [example.id for example, holds in zip(clean, reader.certified(clean), strict=True) if holds]


def read_columns(reader: BaseReader, columns: Sequence[Column], progress: bool) -> Answers:
    """For each column's rows and the clean ones. Two files may give one id to different texts."""
    unique = list(dict.fromkeys(example for column in columns for example in column.examples))
    adaptive = [column for column in columns if not column.is_static]
    with reader.knowing(result.prediction for column in adaptive for result in column.results):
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
