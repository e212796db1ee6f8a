"""Loading examples by name or from a file, checking them, splitting them and saving them."""

import gzip
import json
import os
import random
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from . import storage
from .examples import Answer, Example, Insertion, as_list, require_unique_ids
from .formats import Record, field, read_records

MAX_CHARACTERS = {"context": 2_000_000, "question": 20_000}
SQUAD = {"squad-train": "train", "squad-dev": "validation"}
CODALAB = "https://worksheets.codalab.org/rest/bundles/{}/contents/blob/"
DOWNLOADS = {
    "addsent": (
        CODALAB.format("0xb765680b60c64d088f5daccac08b3905"),
        "40e3602aa5195cdacd03904a9c301ceb17ccf730cc32bd3ab998b66b4401e660",
    ),
    "addonesent": (
        CODALAB.format("0x3ac9349d16ba4e7bb9b5920e3b1af393"),
        "50420ac8d8b7547cd3715347c9a276802bc9466328ba0814adce4c20495e2889",
    ),
}
NAMES = ("sample", *SQUAD, *DOWNLOADS)


def load_examples(source: Any, *, limit: int | None = None, seed: int = 0) -> list[Example]:
    """Examples from a name (see `NAMES`), a file or a `datasets.Dataset`.

    `limit` draws that many questions at random, each with all its attacked versions, in the file's order.
    """
    label = str(source) if isinstance(source, str | os.PathLike) else "The data set"
    try:
        examples = checked_examples(records_of(source), label)
    except ValueError as error:
        raise ValueError(f"{label} cannot be read: {str(error).rstrip('.')}.") from error
    require_unique_ids(examples, label)
    return subsample(with_published_insertions(examples), limit, seed=seed)


def records_of(source: Any) -> Iterable[Record]:
    if not isinstance(source, str | os.PathLike):
        if isinstance(source, dict):
            raise ValueError(f"choose one of its splits: {', '.join(map(str, source))}")
        return ((f"record {number}", row) for number, row in enumerate(source, 1))
    if source == "sample":
        return read_records(storage.packaged("sample.json"))
    if source not in NAMES:
        if not Path(source).is_file():
            raise FileNotFoundError(f"{source} is not a file, nor one of the names {', '.join(NAMES)}.")
        return read_records(Path(source))
    name, stem = str(source), file_stem(str(source))
    for ending in (".json", ".json.gz"):
        if (path := storage.data_folder() / f"{stem}{ending}").exists():
            return read_records(path)
    try:
        return download(name)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Could not download {name}: check the network, or put {stem}.json in a folder and name that "
            f"folder in MRC_LAB_DATA. ({error})"
        ) from error


def file_stem(name: str) -> str:
    return f"{name}-v1.1" if name in SQUAD else name


def download(name: str) -> Iterable[Record]:
    if name in SQUAD:
        import datasets

        return records_of(datasets.load_dataset("rajpurkar/squad", split=SQUAD[name]))
    import pooch

    url, sha256 = DOWNLOADS[name]
    return read_records(Path(pooch.retrieve(url, sha256, f"{name}.json", storage.cache_folder())))


def checked_examples(records: Iterable[Record], label: str) -> list[Example]:
    """The records that can be used, with one warning for each kind of repair or omission."""
    examples: list[Example] = []
    notes: dict[str, list[str]] = defaultdict(list)
    for number, (where, record) in enumerate(records, 1):
        question, context = (checked_text(record, name, where) for name in ("question", "context"))
        id_ = str(number if record.get("id") in (None, "") else record["id"])
        given = given_answers(record, where)
        if not question.strip() or not context.strip():
            notes["left out, because the question or passage is blank"].append(id_)
        elif not given or record.get("is_impossible") is True:
            notes["left out: SQuAD 2.0's unanswerable questions are not used"].append(id_)
        elif not (found := [(a, start) for text, start in given if (a := locate(text, start, context))]):
            notes["left out, because the answer is blank or not in the passage"].append(id_)
        else:
            answers = [answer for answer, _ in found]
            if len(found) < len(given):
                notes["lost a gold answer that is not in the passage"].append(id_)
            if any(start not in (None, a.start) for a, start in found):
                notes["had an answer offset moved to the nearest occurrence of its text"].append(id_)
            if any(start is None and len(occurrences(a.text, context)) > 1 for a, start in found):
                notes["had no answer_start for an answer that recurs; the first is used"].append(id_)
            title, insertion = str(record.get("title") or ""), given_insertion(record, where)
            examples.append(Example(id_, question, context, answers, title=title, insertion=insertion))
    reports = [
        f"{len(ids)} question{'s' * (len(ids) > 1)} ({', '.join(ids[:5])}{', ...' * (len(ids) > 5)}) {note}"
        for note, ids in notes.items()
    ]
    if not examples:
        raise ValueError("; ".join(["it has no usable question", *reports]))
    for report in reports:
        warnings.warn(f"{label}: {report}.", stacklevel=3)
    return examples


def checked_text(record: Any, name: str, where: str) -> str:
    text = field(record, name, str, where)
    if len(text.strip()) > MAX_CHARACTERS[name]:  # SQuAD pads one question with 25,000 blanks
        raise ValueError(f"{where}: {name!r} is over the limit of {MAX_CHARACTERS[name]:,} characters")
    if re.search("[\ud800-\udfff]", text):
        raise ValueError(f"{where}: {name!r} holds half of a Unicode surrogate pair")
    return text


def given_answers(record: dict[str, Any], where: str) -> list[tuple[str, int | None]]:
    """Each answer's text and claimed offset, from SQuAD's list of answers or `datasets`' pair of lists."""
    answers = record.get("answers")
    if isinstance(answers, dict):
        texts = field(answers, "text", list, f"{where}, answers")
        starts = answers.get("answer_start") or [None] * len(texts)
        if not isinstance(starts, list) or len(starts) != len(texts):
            raise ValueError(f"{where}: 'answer_start' must be a list as long as 'text'")
        answers = [{"text": text, "answer_start": start} for text, start in zip(texts, starts, strict=True)]
    given = []
    for answer in field({"answers": answers}, "answers", list, where):
        text, start = field(answer, "text", str, f"{where}, answer"), answer.get("answer_start")
        start = "" if start is None else str(start).strip()
        if start and not re.fullmatch(r"-?\d+(\.0)?", start):
            raise ValueError(f"{where}: 'answer_start' must be a whole number, not {start!r}")
        given.append((text, int(start.removesuffix(".0")) if start else None))
    return given


def given_insertion(record: dict[str, Any], where: str) -> Insertion | None:
    if not isinstance(saved := record.get("insertion"), dict):
        return None
    kinds = Insertion.__annotations__
    return Insertion(
        **{name: field(saved, name, kind, f"{where}, insertion") for name, kind in kinds.items()}
    )


def occurrences(text: str, context: str) -> list[Answer]:
    """Where `text` stands as whole words, or failing that at all. Any white space matches any other."""
    pattern = r"\s+".join(map(re.escape, text.split()))
    found = list(re.finditer(rf"(?<!\w){pattern}(?!\w)", context)) or re.finditer(pattern, context)
    return [Answer(match[0], match.start()) for match in found]


def locate(text: str, start: int | None, context: str) -> Answer | None:
    if not text.strip():
        return None
    if start is not None and start >= 0 and context.startswith(text, start):
        return Answer(text, start)
    return min(occurrences(text, context), key=lambda found: abs(found.start - (start or 0)), default=None)


def with_published_insertions(examples: list[Example]) -> list[Example]:
    """AddSent does not mark its sentence: it is what an attacked row has after its clean row's passage."""
    passages = {example.id: example.context for example in examples}

    def marked(example: Example) -> Example:
        clean = passages.get(example.question_id)
        if example.insertion or not clean or not example.context.startswith(clean):
            return example
        if not (text := example.context[len(clean) :].strip()):
            return example
        start = example.context.index(text, len(clean))
        return replace(example, insertion=Insertion(example.question_id, "addsent", text, start))

    return [marked(example) for example in examples]


def subsample(examples: Sequence[Example], limit: int | None, *, seed: int = 0) -> list[Example]:
    """`limit` questions at random. With one seed, a larger limit holds a smaller one's questions."""
    if limit is None:
        return list(examples)
    if limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}.")
    questions = sorted({example.question_id for example in examples})
    random.Random(seed).shuffle(questions)
    chosen = set(questions[:limit])
    return [example for example in examples if example.question_id in chosen]


def split_examples(
    examples: Sequence[Example], *, held_out: float = 0.1, seed: int = 0
) -> tuple[list[Example], list[Example]]:
    """(kept, held out): whole articles if that gives roughly the share asked for, else whole passages."""
    if not 0 < held_out < 1:
        raise ValueError(f"held_out is a share between 0 and 1, not {held_out}.")
    examples = as_list(examples)
    # An attacked row goes where its question's clean passage goes.
    passages = {e.question_id: e.context for e in sorted(examples, key=lambda e: not e.is_attacked)}
    wanted = held_out * len(examples)
    for keys in ([e.title for e in examples], [passages[e.question_id] for e in examples]):
        groups = defaultdict(list)
        for index, key in enumerate(keys):
            groups[key].append(index)
        order = random.Random(seed).sample(sorted(groups), len(groups))
        chosen: set[int] = set()
        for key in order[:-1]:
            if len(chosen) < wanted:
                chosen.update(groups[key])
        if chosen and len(chosen) <= 2 * wanted:
            break
    if not chosen:
        raise ValueError("The data has a single passage, so none can be held out. Give validation data.")
    kept = [example for index, example in enumerate(examples) if index not in chosen]
    return kept, [examples[index] for index in sorted(chosen)]


def sample_split() -> tuple[list[Example], list[Example]]:
    """The sample's training and test articles. The course's running example is among the second."""
    examples = load_examples("sample")
    titles = list(dict.fromkeys(example.title for example in examples))[::4]
    return [e for e in examples if e.title not in titles], [e for e in examples if e.title in titles]


def require_json_name(path: storage.PathLike) -> None:
    if not str(path).lower().endswith((".json", ".json.gz")):
        raise ValueError(f"Examples are saved as SQuAD JSON, so {path} must end in .json or .json.gz.")


def save_examples(
    examples: Sequence[Example],
    path: storage.PathLike,
    *,
    overwrite: bool = False,
    record: dict[str, Any] | None = None,
) -> None:
    """Write SQuAD v1.1 JSON, gzipped if the name ends in .gz. `record` says how the examples were made."""
    if not (examples := as_list(examples)):
        raise ValueError("There are no examples to save.")
    require_unique_ids(examples)
    require_json_name(path)

    def question(example: Example) -> dict[str, Any]:
        answers = [{"text": answer.text, "answer_start": answer.start} for answer in example.answers]
        insertion = {"insertion": asdict(example.insertion)} if example.insertion else {}
        return {"id": example.id, "question": example.question, "answers": answers} | insertion

    def paragraphs(article: Iterable[Example]) -> list[dict[str, Any]]:
        by_passage = groupby(article, key=lambda example: example.context)
        return [{"context": context, "qas": list(map(question, group))} for context, group in by_passage]

    articles = groupby(examples, key=lambda example: example.title)
    document = {
        "version": "1.1",
        "record": (record or {}) | storage.stamp("examples"),
        "data": [{"title": title, "paragraphs": paragraphs(article)} for title, article in articles],
    }
    content = json.dumps(document).encode()  # ASCII, because many scorers open files in the local encoding
    with storage.atomic(path, overwrite=overwrite) as scratch:
        scratch.write_bytes(gzip.compress(content, mtime=0) if str(path).lower().endswith(".gz") else content)
