"""Liu et al.'s Table 2 for any readers and data, and its exports."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._runtime import storage
from ..attacks import TextAttack, resolve
from ..attacks.catalogue import Method
from ..data import subsample
from ..examples import Example, Prediction, labelled
from ..metrics import verdict
from ..readers import Reader
from .sets import (
    AVERAGE,
    CLEAN,
    FRESH,
    PUBLISHED,
    Column,
    Wanted,
    edited_examples,
    fixed_column,
    stored_columns,
    stored_rows,
    wanted_set,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

STAND_IN = "addsent-generated"
DEFAULT_LIMIT = 300
DEFAULT_SEARCH_LIMIT = 50


@dataclass(frozen=True, repr=False)
class Report:
    """F1 and EM are in percent; `low` and `high` bound a 95% interval over questions."""

    cells: pd.DataFrame  # a row for each reader and set
    differences: pd.DataFrame  # paired, for each two readers and each set
    scores: pd.DataFrame  # a row for each example that counted
    notes: list[str]  # what each column is, and what was left out
    worst: list[tuple[str, str, Prediction]]  # reader, set, and an answer that the text made wrong
    record: dict[str, Any] = field(default_factory=dict)  # settings and fingerprints

    @property
    def table(self) -> pd.DataFrame:
        """F1, with a row for each reader and a column for each set."""
        table = self.cells.pivot(index="reader", columns="set", values="f1")
        return table.loc[self.cells["reader"].unique(), self.cells["set"].unique()]

    def breakdown(self, by: str = "question_type") -> pd.DataFrame:
        """The cells for each "question_type", or for each "position" of the inserted text."""
        from .tables import breakdown

        return breakdown(self.scores, by, seed=self.record["seed"])

    def figure(self) -> Figure:
        from .exports import cells_figure

        return cells_figure(self.cells)

    def to_csv(self, path: storage.PathLike, *, part: str = "cells", overwrite: bool = False) -> None:
        """Write the "cells", "differences" or "scores"."""
        from .exports import as_csv

        if part not in ("cells", "differences", "scores"):
            raise ValueError(f"part is 'cells', 'differences' or 'scores', not {part!r}.")
        storage.write_text(path, as_csv(getattr(self, part)), overwrite=overwrite)

    def to_latex(self, path: storage.PathLike, *, overwrite: bool = False) -> None:
        from .exports import as_latex

        storage.write_text(path, as_latex(*self._worded()), overwrite=overwrite)

    def to_html(self, path: storage.PathLike, *, overwrite: bool = False) -> None:
        """Write one page that needs no other file: the tables, the figures and the worst examples."""
        from .exports import as_page

        parts = {by: self.breakdown(by) for by in ("question_type", "position")}
        page = as_page(self._repr_html_(), self.cells, parts, self.worst, self.record)
        storage.write_text(path, page, overwrite=overwrite)

    def _worded(self) -> tuple[str, Iterable[tuple[str, pd.DataFrame]], list[str]]:
        from .wording import opening, tables

        return (
            opening(self.cells, self.differences, self.record),
            tables(self.cells, self.differences),
            self.notes,
        )

    def _repr_html_(self) -> str:
        from .exports import as_html

        return as_html(*self._worded())

    def __repr__(self) -> str:
        from .exports import as_text

        return as_text(*self._worded())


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

    from .tables import scored_rows, summarise

    named = {"reader": readers} if isinstance(readers, Reader) else readers
    if not (
        isinstance(named, Mapping) and named and all(isinstance(reader, Reader) for reader in named.values())
    ):
        raise ValueError("A report needs a reader, or a {name: reader} mapping.")
    sets = (
        default_sets(searched=source is not None)
        if sets is None
        else [sets]
        if isinstance(sets, str)
        else sets
    )
    wanted, adaptive = list(map(wanted_set, sets)), None if fresh is None else resolve(fresh)
    if len({repr(pair) for pair in wanted}) < len(wanted):
        raise ValueError("An attack with the same settings can fill only one column of a report.")
    for name, method in wanted:
        if source is None and method and not isinstance(method, TextAttack):
            raise ValueError(f"{name} is searched against a reader: name one as the source.")

    notes: list[str] = []
    clean, stored = choose_questions(
        examples, [name for name, method in wanted if not method], limit, seed, notes
    )
    searched = subsample(clean, search_limit, seed=seed)
    options: dict[str, Any] = {"source": source, "seed": seed, "cache": cache, "progress": progress}
    columns = [Column(CLEAN, "Clean passages", "the clean questions", clean, len(clean))]
    columns += fixed_columns(wanted, stored, clean, searched, options)
    if len({column.label for column in columns} - {FRESH, AVERAGE}) < len(columns):
        raise ValueError(
            f"Each set needs a name of its own, but they are {[column.label for column in columns]}."
        )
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
            description = f"{adaptive.name}, run against {name} itself"
            own.append(
                Column(FRESH, "Attack on this very reader", description, edited, len(searched), passes=passes)
            )
            notes.append(describe(own[-1]))
        predictions = answers(reader, own, progress)
        for column in own:
            rows += scored_rows(name, column, predictions[column.label])
            worst += [(name, column.name, p) for p in worst_answers(column, predictions[column.label])]
            facts.append((name, column.label, column.name, column.passes, column.offered))

    scores = pd.DataFrame(rows)
    cells, differences = summarise(scores, averaged, seed=seed)
    cells = cells.merge(
        pd.DataFrame(facts, columns=["reader", "set", "name", "passes", "offered"]), how="left"
    )
    cells = cells.fillna({"name": "Average"}).assign(coverage=cells["questions"] / cells["offered"])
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
        "source": source.fingerprint() if source else None,
        "data_fingerprint": storage.fingerprint(clean),
        "environment": storage.environment(),
    }
    return Report(cells.drop(columns="offered"), differences, scores, notes, worst, record)


def fixed_columns(
    wanted: Sequence[Wanted],
    stored: Mapping[str, list[Example]],
    clean: list[Example],
    searched: list[Example],
    options: Mapping[str, Any],
) -> Iterator[Column]:
    names = [name for name, _ in wanted]
    for name, method in wanted:
        if name == "addsent" and not stored[name] and STAND_IN not in names:
            name, method = STAND_IN, resolve(STAND_IN)
        if method:
            questions = clean if isinstance(method, TextAttack) else searched
            yield fixed_column(name, method, questions, is_repeated=names.count(name) > 1, **options)
        elif stored[name]:
            yield from stored_columns(name, stored[name], len(clean))


def answers(reader: Reader, columns: Sequence[Column], progress: bool) -> dict[str, dict[str, Prediction]]:
    """By column, for its rows and the clean ones. Two files may give one id to different texts."""
    unique = list(dict.fromkeys(example for column in columns for example in column.examples))
    read = dict(zip(unique, reader.predict(unique, progress=progress), strict=True))
    return {c.label: {e.id: read[e] for e in (*columns[0].examples, *c.examples)} for c in columns}


def default_sets(*, searched: bool) -> list[str]:
    return ["addsent", *(["addany", "addanyextend"] if searched else []), "addansctx", "addnegans"]


def choose_questions(
    examples: Sequence[Example], files: Sequence[str], limit: int | None, seed: int, notes: list[str]
) -> tuple[list[Example], dict[str, list[Example]]]:
    """The clean questions to use, and the published or saved sets' rows for them."""
    examples = labelled(examples, "a report")
    clean = [example for example in examples if not example.is_attacked]
    if not clean:
        raise ValueError(
            "A report starts from clean questions, and there are none. `score` takes attacked ones."
        )
    if len(clean) < len(examples):
        notes.append(f"The data has {len(examples) - len(clean)} attacked rows; DEV is its clean rows only.")

    stored: dict[str, list[Example]] = {}
    for name in files:
        try:
            stored[name], reason = stored_rows(name, clean), "it has none of these questions"
        except OSError:
            if name not in PUBLISHED:
                raise
            stored[name], reason = [], "it could not be downloaded"
        if name not in PUBLISHED and not any(row.is_attacked for row in stored[name]):
            raise ValueError(f"{name} has no attacked version of any of these questions.")
        if not stored[name]:
            instead = f"; {STAND_IN} stands in for it" if name == "addsent" else ""
            notes.append(f"The published {name} is not used, because {reason}{instead}.")

    if limit is not None and len(clean) > limit:
        covered = {row.question_id for rows in stored.values() for row in rows}
        preferred = subsample([example for example in clean if example.id in covered], limit, seed=seed)
        others = [example for example in clean if example.id not in covered]
        filling = subsample(others, limit - len(preferred), seed=seed) if len(preferred) < limit else []
        first = ", those of the published or saved sets first" if covered else ""
        notes.append(f"{limit} of the {len(clean)} questions are drawn{first}. Raise the limit for more.")
        clean = preferred + filling
    ids = {example.id for example in clean}
    return clean, {name: [row for row in rows if row.question_id in ids] for name, rows in stored.items()}


def describe(column: Column) -> str:
    covered = len({example.question_id for example in column.examples})
    return f"{column.label}: {column.description}; covers {covered} of {column.offered} questions."


def choose_averaged(
    columns: Sequence[Column], fingerprints: Mapping[str, str], notes: list[str]
) -> list[str]:
    """Table 2's adversarial columns at their own settings, less those searched against a compared reader."""
    has_addsent = any(column.label == "AS worst" for column in columns)
    averaged = []
    for column in columns:
        if own := [name for name, fingerprint in fingerprints.items() if fingerprint == column.source]:
            # Left out for every reader, or their averages would be over different columns.
            notes.append(f"{column.label} was searched against {own[0]}, so it enters no average.")
        elif column.in_table_2 and not (has_addsent and column.label == "AS-gen"):
            averaged.append(column.label)
    if averaged:
        notes.append(f"average: the mean of {', '.join(averaged)}.")
    return averaged


def worst_answers(column: Column, predictions: Mapping[str, Prediction], count: int = 2) -> list[Prediction]:
    """The likeliest wrong answers to questions that were answered correctly before the insertion."""
    if column.label.endswith(" mean"):  # the same rows as the column beside it
        return []
    pairs = [(predictions[e.question_id], predictions[e.id]) for e in column.examples if e.is_attacked]
    fooled = [after for before, after in pairs if verdict(before, after) == "fooled"]
    return sorted(fooled, key=lambda prediction: -prediction.probability)[:count]
