"""Liu et al.'s Table 2 for any readers and data, and its exports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from . import storage
from .analysis.columns import (
    CLEAN,
    PUBLISHED,
    Column,
    edited_examples,
    fixed_column,
    published_columns,
    published_rows,
)
from .attacks import Attack, Method, TextAttack, resolve
from .data import subsample
from .examples import Example, Prediction, labelled
from .metrics import f1
from .readers import Reader

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

STAND_IN = "addsent-generated"
DEFAULT_LIMIT = 300
DEFAULT_SEARCH_LIMIT = 50


@dataclass(frozen=True, repr=False)
class Report:
    """F1 and EM are in percent; `low` and `high` bound a 95% bootstrap interval over questions."""

    cells: pd.DataFrame  # a row for each reader and set
    differences: pd.DataFrame  # paired, for each two readers and each set
    scores: pd.DataFrame  # a row for each example that counted
    notes: list[str]  # what each column is, and what was left out
    worst: list[tuple[str, str, Prediction]]  # reader, set, and a confident answer that the text made wrong
    record: dict[str, Any] = field(default_factory=dict)  # settings and fingerprints

    @property
    def table(self) -> pd.DataFrame:
        """F1, with a row for each reader and a column for each set."""
        table = self.cells.pivot(index="reader", columns="set", values="f1")
        return table.loc[self.cells["reader"].unique(), self.cells["set"].unique()]

    def breakdown(self, by: str = "question_type") -> pd.DataFrame:
        """The cells for each "question_type", or for each "position" of the inserted text."""
        from .analysis.robustness import breakdown

        return breakdown(self.scores, by, seed=self.record["seed"])

    def figure(self) -> Figure:
        from .views.report import cells_figure

        return cells_figure(self.cells)

    def to_csv(self, path: storage.PathLike, *, part: str = "cells", overwrite: bool = False) -> None:
        """Write the "cells", "differences" or "scores"."""
        from .views.report import as_csv

        if part not in ("cells", "differences", "scores"):
            raise ValueError(f"part is 'cells', 'differences' or 'scores', not {part!r}.")
        storage.write_text(path, as_csv(getattr(self, part)), overwrite=overwrite)

    def to_latex(self, path: storage.PathLike, *, overwrite: bool = False) -> None:
        from .views.report import as_latex

        storage.write_text(path, as_latex(self.cells, self.differences, self.notes), overwrite=overwrite)

    def to_html(self, path: storage.PathLike, *, overwrite: bool = False) -> None:
        """Write one page that needs no other file: the tables, the figures and the worst examples."""
        from .views.report import as_page

        parts = {by: self.breakdown(by) for by in ("question_type", "position")}
        page = as_page(self._repr_html_(), self.cells, parts, self.worst, self.record)
        storage.write_text(path, page, overwrite=overwrite)

    def _repr_html_(self) -> str:
        from .views.report import as_html

        return as_html(self.cells, self.differences, self.notes)

    def __repr__(self) -> str:
        from .views.report import as_text

        return as_text(self.cells, self.differences, self.notes)


def report(
    readers: Reader | Mapping[str, Reader],
    examples: Sequence[Example],
    *,
    sets: Sequence[Method] | None = None,
    source: Reader | None = None,
    fresh: Method | None = None,
    limit: int | None = DEFAULT_LIMIT,
    search_limit: int | None = DEFAULT_SEARCH_LIMIT,
    seed: int = 0,
    cache: bool = True,
    progress: bool = False,
) -> Report:
    """Score readers on clean questions and on the same fixed adversarial sets.

    `sets` are attacks, "addsent" or "addonesent"; by default AddSent, AddAnsCtx and AddNegAns, and with a
    `source` reader to search against, AddAny and AddAnyExtend too. `fresh` is an attack to run against each
    reader itself. At most `limit` questions are used, and `search_limit` of them for searches.
    """
    import pandas as pd

    from .analysis.robustness import scored_rows, summarise

    named = {"reader": readers} if isinstance(readers, Reader) else readers
    if (
        not isinstance(named, Mapping)
        or not named
        or not all(isinstance(reader, Reader) for reader in named.values())
    ):
        raise ValueError("A report needs a reader, or a {name: reader} mapping.")
    if sets is None:
        sets = default_sets(searched=source is not None)
    sets = [sets] if isinstance(sets, str) else list(sets)
    methods = [s if isinstance(s, str) and s in PUBLISHED else resolve(s) for s in sets]
    adaptive = None if fresh is None else resolve(fresh)
    # An attack goes by the name that was asked for, because two presets of one attack share their own.
    names = [s if isinstance(s, str) else resolve(s).name for s in sets]
    if len(set(names)) < len(names):
        raise ValueError("Each attack can fill only one column of a report.")
    for method in methods:
        if source is None and not isinstance(method, str | TextAttack):
            raise ValueError(f"{method.name} is searched against a reader: name one as the source.")

    notes: list[str] = []
    clean, published = choose_questions(examples, methods, limit, seed, notes)
    searched = subsample(clean, search_limit, seed=seed)
    columns = [Column(CLEAN, "the clean questions", clean, len(clean))]
    for name, method in zip(names, methods, strict=True):
        if isinstance(method, str) and published[method]:
            columns += published_columns(method, published[method], len(clean))
            continue
        if method == "addonesent" or (method == "addsent" and STAND_IN in names):
            continue
        name, attack = (STAND_IN, resolve(STAND_IN)) if isinstance(method, str) else (name, method)
        questions = clean if isinstance(attack, TextAttack) else searched
        options: dict[str, Any] = {"source": source, "seed": seed, "cache": cache, "progress": progress}
        columns.append(fixed_column(name, attack, questions, **options))
    notes += map(describe, columns)
    columns = [column for column in columns if column.examples]
    fingerprints = {name: reader.fingerprint() for name, reader in named.items()}
    averaged = choose_averaged(columns, fingerprints, notes)

    rows: list[dict[str, Any]] = []
    worst = []
    for name, reader in named.items():
        own = list(columns)
        if adaptive:
            edited = edited_examples(adaptive, searched, reader, seed=seed, progress=progress)
            own.append(Column("fresh", f"{adaptive.name}, run against {name} itself", edited, len(searched)))
            notes.append(describe(own[-1]))
        unique = list({example.id: example for column in own for example in column.examples}.values())
        predictions = {p.id: p for p in reader.predict(unique, progress=progress)}
        for column in own:
            rows += scored_rows(name, column, predictions)
            worst += [(name, column.label, p) for p in worst_answers(column, predictions)]

    scores = pd.DataFrame(rows)
    cells, differences = summarise(scores, averaged, seed=seed)
    offered = {column.label: column.offered for column in own}
    cells["coverage"] = cells["questions"] / cells["set"].map(offered)
    record = {
        "sets": [method if isinstance(method, str) else method.settings() for method in methods],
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
    return Report(cells, differences, scores, notes, worst, {"mrc_lab": storage.VERSION} | record)


def default_sets(*, searched: bool) -> list[str]:
    return ["addsent", *(["addany", "addanyextend"] if searched else []), "addansctx", "addnegans"]


def choose_questions(
    examples: Sequence[Example],
    methods: Sequence[Attack | str],
    limit: int | None,
    seed: int,
    notes: list[str],
) -> tuple[list[Example], dict[str, list[Example]]]:
    """The clean questions to use, and the published sets' rows for them."""
    examples = labelled(examples, "a report")
    clean = [example for example in examples if not example.is_attacked]
    if not clean:
        raise ValueError(
            "A report starts from clean questions, and there are none. `score` takes attacked ones."
        )
    if len(clean) < len(examples):
        notes.append(f"The data has {len(examples) - len(clean)} attacked rows; DEV is its clean rows only.")

    published: dict[str, list[Example]] = {}
    for name in (method for method in methods if isinstance(method, str)):
        try:
            published[name], reason = published_rows(name, clean), "it has none of these questions"
        except OSError:
            published[name], reason = [], "it could not be downloaded"
        if not published[name]:
            instead = f"; {STAND_IN} stands in for it" if name == "addsent" else ""
            notes.append(f"The published {name} is not used, because {reason}{instead}.")

    if limit is not None and len(clean) > limit:
        covered = {row.question_id for rows in published.values() for row in rows}
        preferred = subsample([example for example in clean if example.id in covered], limit, seed=seed)
        others = [example for example in clean if example.id not in covered]
        filling = subsample(others, limit - len(preferred), seed=seed) if len(preferred) < limit else []
        first = ", those of the published sets first" if covered else ""
        notes.append(f"{limit} of the {len(clean)} questions are drawn{first}. Raise the limit for more.")
        clean = preferred + filling
    ids = {example.id for example in clean}
    return clean, {name: [row for row in rows if row.question_id in ids] for name, rows in published.items()}


def describe(column: Column) -> str:
    covered = len({example.question_id for example in column.examples})
    return f"{column.label}: {column.description}; covers {covered} of {column.offered} questions."


def choose_averaged(
    columns: Sequence[Column], fingerprints: Mapping[str, str], notes: list[str]
) -> list[str]:
    """Table 2's adversarial columns, less those searched against a reader in the comparison."""
    labels = [column.label for column in columns]
    table_2 = ("AS worst" if "AS worst" in labels else "AS-gen", "AA", "AAE", "AAC", "ANA")
    averaged = []
    for column in columns:
        if own := [name for name, fingerprint in fingerprints.items() if fingerprint == column.source]:
            # Left out for every reader, or their averages would be over different columns.
            notes.append(f"{column.label} was searched against {own[0]}, so it enters no average.")
        elif column.label in table_2:
            averaged.append(column.label)
    if averaged:
        notes.append(f"average: the mean of {', '.join(averaged)}.")
    return averaged


def worst_answers(column: Column, predictions: Mapping[str, Prediction], count: int = 2) -> list[Prediction]:
    """The most confident wrong answers to questions that were answered correctly before the insertion."""
    if column.label.endswith(" mean"):  # the same rows as the column beside it
        return []
    pairs = [(predictions[e.question_id], predictions[e.id]) for e in column.examples if e.is_attacked]
    fooled = [
        now for before, now in pairs if (f1(before.text, before.example), f1(now.text, now.example)) == (1, 0)
    ]
    return sorted(fooled, key=lambda prediction: -prediction.probability)[:count]
