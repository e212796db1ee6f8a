"""Which questions and sets a report uses, with a note for whatever it leaves out."""

from collections.abc import Iterator, Mapping, Sequence

from ..attacks import TextAttack, resolve
from ..data import subsample
from ..examples import Example, Prediction, as_list, count_of_questions, first_few, require_unique_ids
from ..readers import BaseReader
from .building import SetBuilder
from .sets import PUBLISHED, Column, Wanted, stored_columns, stored_rows

STAND_IN = "addsent-generated"


def default_sets(*, searched: bool) -> list[str]:
    searches = ["addany", "addanyextend"] if searched else []
    return ["addsent", *searches, "addansctx", "addnegans", "denial", "held-out-static", "lie"]


def unseen(examples: Sequence[Example], trained_on: Sequence[Example]) -> list[Example]:
    seen = {example.without_insertions()[0].context for example in as_list(trained_on)}
    left_out = {example.question_id for example in examples if example.context in seen}
    kept = [example for example in examples if example.question_id not in left_out]
    if left_out and not kept:
        raise ValueError("No question is held out: every passage is in the training data too.")
    return kept


def labelled_only(answers: Sequence[Prediction], reader: str, notes: list[str]) -> list[Example]:
    """The examples of these clean `answers`, but for those that have no label, and got no pseudo-label."""
    examples = [answer.example for answer in answers if answer.example.answers]
    if unlabelled := [repr(answer.id) for answer in answers if not answer.example.answers]:
        note = (
            f"{count_of_questions(len(unlabelled))} with no gold answer left out ({first_few(unlabelled)}): "
            f"“{reader}” gave no answer that is in the passage."
        )
        if not examples:
            raise ValueError(note)
        notes.append(note)
    return examples


def choose_questions(
    examples: Sequence[Example], wanted: Sequence[Wanted], limit: int | None, seed: int, notes: list[str]
) -> tuple[list[Example], dict[str, list[Example]]]:
    """The clean questions to use, and the published or saved sets' rows for them."""
    require_unique_ids(examples)
    if unanswerable := sum(example.unanswerable for example in examples):
        notes.append(f"{unanswerable} unanswerable questions are left out. `score` takes them.")
    examples = [example for example in examples if not example.unanswerable]
    clean = [example for example in examples if not example.is_attacked]
    if not clean:
        raise ValueError(
            "A report starts from clean questions, and there are none. `score` takes attacked ones."
        )
    if len(clean) < len(examples):
        notes.append(f"The data has {len(examples) - len(clean)} attacked rows; DEV is its clean rows only.")

    stored: dict[str, list[Example]] = {}
    for name in (name for name, method in wanted if not method):
        reason = "it has none of these questions"
        try:
            stored[name] = stored_rows(name, clean)
        except OSError:
            if name not in PUBLISHED:
                raise
            stored[name] = []
            reason = "it could not be downloaded"
        if name not in PUBLISHED and not any(row.is_attacked for row in stored[name]):
            raise ValueError(f"{name} has no attacked version of any of these questions.")
        if not stored[name]:
            instead = "; our own AddSent-style distractors stand in for it" if name == "addsent" else ""
            notes.append(f"The published {PUBLISHED[name][1]} is not used, because {reason}{instead}.")

    if limit is not None and len(clean) > limit:
        covered = {row.question_id for rows in stored.values() for row in rows}
        preferred = subsample([example for example in clean if example.id in covered], limit, seed=seed)
        others = [example for example in clean if example.id not in covered]
        filling = subsample(others, limit - len(preferred), seed=seed) if len(preferred) < limit else []
        first = ", those of the published or saved sets first" if covered else ""
        notes.append(f"{limit} of the {len(clean)} questions are drawn{first}. Raise the limit for more.")
        clean = preferred + filling
    return clean, stored


def fixed_columns(
    wanted: Sequence[Wanted],
    stored: Mapping[str, list[Example]],
    clean: list[Example],
    searched: list[Example],
    source: BaseReader | None,
    builder: SetBuilder,
) -> Iterator[Column]:
    names = [name for name, _ in wanted]
    ids = {example.id for example in clean}
    for name, method in wanted:
        if name == "addsent" and not stored[name] and STAND_IN not in names:
            name = STAND_IN
            method = resolve(STAND_IN)
        if method:
            questions = clean if isinstance(method, TextAttack) else searched
            yield builder.fixed_column(name, method, questions, source, is_repeated=names.count(name) > 1)
        elif rows := [row for row in stored[name] if row.question_id in ids]:
            yield from stored_columns(name, rows, clean)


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
