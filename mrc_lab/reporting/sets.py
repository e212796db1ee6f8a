"""A report's columns, and those that come from a published or saved file."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._runtime import storage
from ..attacks import Attack, AttackResult, TextAttack, family_of, resolve
from ..attacks.addany import AddAny
from ..attacks.catalogue import Method
from ..data import load_examples
from ..examples import Example, Prediction
from ..metrics import Aggregate
from ..readers import BaseReader
from ..validity import check_validity

CLEAN = "DEV"
FRESH = "fresh"
AVERAGE = "average"
ANY = "any"
PUBLISHED = {"addsent": ("AS", "AddSent"), "addonesent": ("AOS", "AddOneSent")}
ADDSENT_STYLE = "the question, changed in one place and made a statement with a wrong answer"
MADE_FROM = dict.fromkeys(("addsent-generated", "addsentmod", "addsentdiverse"), ADDSENT_STYLE) | {
    "addansctx": "a copy of the sentence that holds the answer, with the answer taken out",
    "addnegans": "a copy of the sentence that holds the answer, with “not” and a wrong answer",
    "denial": "“It is not true that”, and the question as a statement with a wrong answer",
    "held-out-static": "a wrong answer in a frame from a family that none of our defences was trained on",
    "lie": "a sentence that answers the question wrongly. No reader can know which to believe, so it is "
    "another threat model, and enters no worst case",
}
TABLE_2 = ("AS-gen", "AA", "AAE", "AAC", "ANA")  # beside the published AddSent
SQUAD_ID = re.compile(r"[0-9a-f]{24}")

# An attack with the name that it was asked for by, or the name or path of a file of attacked examples.
Wanted = tuple[str, Attack | None]
Answers = dict[str, dict[str, Prediction]]  # by a column's label, and then by id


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
    is_static: bool = True  # made without the reader that is scored on it
    lies: bool = False
    validity: Mapping[str, str] = field(default_factory=dict)  # of each text that was checked, by id
    results: Sequence[AttackResult] = ()  # of the search that made the texts

    def counts(self, example: Example) -> bool:
        return self.validity.get(example.id) != "invalid"


@dataclass(frozen=True)
class Tested:
    """A reader with its columns, of which the first is the clean one, and its answers to them."""

    reader: BaseReader
    columns: list[Column]
    answers: Answers
    certified: list[str] | None  # a guard's questions


def checked(rows: Sequence[Example], clean: Sequence[Example]) -> dict[str, str]:
    """The validity of each text that no search made, as the runner would judge it."""
    originals = {example.id: example for example in clean}

    def outcome(row: Example) -> str:
        text = " ".join(insertion.text for insertion in row.insertions)
        attack = maker(row)
        is_screened = bool(attack and attack.is_screened)
        if is_screened and family_of(text):
            return "valid"
        return check_validity(text, originals[row.question_id], parse=not is_screened).outcome

    return {row.id: outcome(row) for row in rows if row.insertion}


def maker(row: Example) -> type[Attack] | None:
    return Attack.defined.get(row.insertion.attack) if row.insertion else None


def wanted_set(given: Method | storage.PathLike, queries: int | None) -> Wanted:
    if isinstance(given, os.PathLike) or (isinstance(given, str) and is_file_name(given)):
        return str(given), None
    # Two presets of one attack share their own name.
    return given if isinstance(given, str) else resolve(given).name, resolve(with_queries(given, queries))


def with_queries(given: Method, queries: int | None) -> Method:
    """A word search that is named without a budget gets this one."""
    if queries is None or isinstance(given, Attack) or not isinstance(resolve(given), AddAny):
        return given
    return {"queries": queries, **({"name": given} if isinstance(given, str) else given)}


def is_file_name(name: str) -> bool:
    return name in PUBLISHED or name.lower().endswith((".json", ".json.gz"))


def stored_rows(name: str, examples: Sequence[Example]) -> list[Example]:
    """A published or saved set's rows for these questions. OSError if the file is needed and missing."""
    if name in PUBLISHED and not any(SQUAD_ID.fullmatch(example.id) for example in examples):
        return []
    ours = {example.id: example for example in examples}

    def is_shared(row: Example) -> bool:
        """Two files can give one id to different questions."""
        clean = ours.get(row.question_id)
        if clean is None or clean.question.split() != row.question.split():
            return False
        passages = {"".join(example.context.split()) for example in (clean, row.without_insertions()[0])}
        return len(passages) == 1 or (row.is_attacked and not row.insertion)

    return list(filter(is_shared, load_examples(name)))


def stored_columns(name: str, rows: Sequence[Example], clean: Sequence[Example]) -> list[Column]:
    if name not in PUBLISHED:
        return [saved_column(Path(name).name, attempted(rows), clean)]
    offered = len(clean)
    label, title = PUBLISHED[name]
    origin = f"Jia and Liang's published {name}"
    worst = f"{label} worst", f"{title}, worst case", f"{origin}, each question's worst attacked row"
    mean = f"{label} mean", f"{title}, mean", f"{origin}, the mean over all rows, clean ones included"
    in_table_2 = name == "addsent"
    return [Column(*worst, rows, offered, "worst", in_table_2=in_table_2), Column(*mean, rows, offered)]


def saved_column(file: str, rows: Sequence[Example], clean: Sequence[Example]) -> Column:
    label = file.removesuffix(".gz").removesuffix(".json")
    made_by = [maker(row) for row in rows if row.insertion]
    lies = bool(made_by) and all(attack and attack.lies for attack in made_by)
    validity = {} if lies else checked(rows, clean)
    title = f"Saved attacks: {label}"
    return Column(label, title, f"the rows of {file}", rows, len(clean), lies=lies, validity=validity)


def attempted(rows: Sequence[Example]) -> list[Example]:
    """A saved file's attacked rows. If a search made them, also the questions on which it found no text."""
    attacked = [row for row in rows if row.is_attacked]
    searches = {name for name, kind in Attack.defined.items() if not issubclass(kind, TextAttack)}
    if not any(row.insertion and row.insertion.attack in searches for row in attacked):  # a rule only skips
        return attacked
    covered = {row.question_id for row in attacked}
    return [row for row in rows if row.is_attacked or row.id not in covered]
