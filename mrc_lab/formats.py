"""Users' files as flat records: SQuAD JSON, the `datasets` layout, and spreadsheets."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import storage

MAX_FILE_BYTES = 2**30  # SQuAD's training set has 30 MB
COLUMNS = {"passage": "context", "answers": "answer", "answer_text": "answer"}

Record = tuple[str, Any]  # where in the file it stands, and its fields


def read_records(path: Path) -> Iterator[Record]:
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in (".json", ".jsonl", ".csv", ".tsv"):
        raise ValueError("its name must end in .json, .jsonl, .csv or .tsv, with or without .gz")
    try:
        with gzip.open(path) if name.endswith(".gz") else path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is not a whole gzip file ({error})") from error
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes; split it")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 text (byte {error.start}); save it as UTF-8") from error
    return table_records(text) if suffix in (".csv", ".tsv") else json_records(text, path)


def json_records(text: str, path: Path) -> Iterator[Record]:
    """One JSON value or one on each line: `datasets` writes JSON Lines into files named .json."""
    decoder, position, count = json.JSONDecoder(), 0, 0
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not valid JSON ({error})") from error
        if isinstance(value, dict) and "data" in value:
            if "record" in value:
                storage.check_stamp(value["record"], "examples", path)
            value = field(value, "data", list, "the top level")
        for item in value if isinstance(value, list) else [value]:
            count += 1
            if isinstance(item, dict) and "paragraphs" in item:
                yield from article_records(item, f"article {count}")
            else:
                yield f"record {count}", item


def article_records(article: dict[str, Any], where: str) -> Iterator[Record]:
    for p, paragraph in enumerate(field(article, "paragraphs", list, where), 1):
        here = f"{where}, paragraph {p}"
        shared = {"title": article.get("title"), "context": field(paragraph, "context", str, here)}
        for q, question in enumerate(field(paragraph, "qas", list, here), 1):
            yield f"{here}, question {q}", question | shared if isinstance(question, dict) else question


def table_records(text: str) -> Iterator[Record]:
    """The rows under the first line that names the three columns, whatever separates them."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    lines = io.StringIO(text, newline="").readlines()
    for skipped, line in enumerate(lines[:50]):
        for delimiter in ",;\t|":
            names = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=delimiter), [])]
            header = [COLUMNS.get(name, name) for name in names]
            if {"question", "context", "answer"} <= set(header):
                return table_rows(lines, skipped + 1, header, delimiter)
    raise ValueError("it has no header row with the columns question, context and answer")


def table_rows(lines: list[str], first: int, header: list[str], delimiter: str) -> Iterator[Record]:
    for name in ("id", "question", "context", "answer"):
        if header.count(name) > 1:
            raise ValueError(f"it has two {name} columns; keep one")
    width = max(i for i, name in enumerate(header, 1) if name)
    rows = csv.reader(lines[first:], delimiter=delimiter, strict=True)
    try:
        for cells in rows:
            where = f"line {first + rows.line_num}"
            if any(cell.strip() for cell in cells[width:]):
                raise ValueError(
                    f"{where} has more cells than the header; quote text that holds {delimiter!r}"
                )
            if any(cell.strip() for cell in cells):
                row = dict(zip(header, cells + [""] * width, strict=False))
                answer = {"text": row["answer"].strip(), "answer_start": row.get("answer_start")}
                labels = {name: row[name].strip() for name in ("id", "title", "question") if name in row}
                yield where, labels | {"context": row["context"], "answers": [answer]}
    except csv.Error as error:
        raise ValueError(f"line {first + rows.line_num} has unbalanced quotes ({error})") from error


def field(record: Any, name: str, kind: type, where: str) -> Any:
    if not isinstance(record, dict) or record.get(name) is None:
        raise ValueError(f"{where} has no {name!r} field")
    if not isinstance(record[name], kind):
        raise ValueError(f"{where}: {name!r} must be a {kind.__name__}, not {type(record[name]).__name__}")
    return record[name]
