import functools
import gzip
import hashlib
import http.server
import importlib
import json
import re
import shutil
import threading
import time
import tracemalloc
import unicodedata
import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from tiny import SAMPLE, VERSION_1, marked, student

import mrc_lab as lab
from mrc_lab import language
from mrc_lab._runtime import downloads, storage
from mrc_lab.data import files, sources

INPUTS = Path(__file__).parent / "inputs"
WARNINGS = {
    "clean.json": None,
    "leading-blanks.json": None,
    "integer-ids-no-title.json": None,
    "long-passage.json": None,
    "long-question.json": None,
    "flat.jsonl": None,
    "spreadsheet.csv": None,
    "offset-shifted.json": r"1 question \(a1\) had an answer offset moved",
    "offset-in-bytes.json": r"1 question \(a1\) had an answer offset moved",
    "answer-missing.json": r"\(a2\) left out.*not in the passage",
    "blank-passage.json": r"\(a2\) left out.*passage is blank",
    "unanswerable.json": r"\(a2\) left out.*SQuAD 2.0",
}


@pytest.mark.parametrize(("name", "warning"), WARNINGS.items())
def test_files_as_users_bring_them(name, warning):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        (example,) = lab.load_examples(INPUTS / name)
    assert example.answers == (lab.Answer("Inês Brandão", example.context.index("Inês")),)
    assert example.id == {"integer-ids-no-title.json": "7", "spreadsheet.csv": "1"}.get(name, "a1")
    assert example.context.startswith("   ") == (name == "leading-blanks.json")
    assert [bool(re.search(warning, str(w.message))) for w in caught] == [True] * bool(warning)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [*WARNINGS, "answer-inside-token.json"])
def test_those_files_train_and_can_be_attacked(name):
    examples = lab.load_examples(INPUTS / name)
    reader = student()
    reader.index |= {word: i for i, word in enumerate(("Inês", "Brandão", "450litres"), 1)}
    reader = lab.train(reader, examples, validation=[], epochs=25).reader
    (result,) = lab.attack(reader, examples, lab.GradientAttack(max_steps=2))
    assert result.clean_prediction.text == ("450litres" if "inside" in name else "Inês Brandão")
    assert result.text and result.example.answers[0].text == examples[0].answers[0].text


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_distilbert_answers_those_files(distilbert):
    examples = [example for name in WARNINGS for example in lab.load_examples(INPUTS / name)]
    # The long question is cut before it gets to the point, so there is no right answer to expect.
    examples = [example for example in examples if len(example.question.strip()) < 1000]
    assert [p.text for p in distilbert.predict(examples)] == ["Inês Brandão"] * (len(WARNINGS) - 1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", (INPUTS / "duplicate-ids.json").read_bytes(), "id 'a1' twice"),
        ("a.json", b'{"data": [', "not valid JSON.*line 1"),
        ("a.json", b"", "no usable question"),
        ("a.json", b'{"data": [{"paragraphs": [{"qas": []}]}]}', "article 1, paragraph 1 has no 'context'"),
        ("a.jsonl", b'{"question": 3, "context": "x"}', "record 1: 'question' must be a str"),
        ("a.jsonl", b'{"question": "\\ud800", "context": "x"}', "surrogate"),
        ("a.jsonl", b'{"question": "%s", "context": "x"}' % (b"q" * 20001), "limit of 20,000"),
        ("a.json", b'{"record": {"kind": "examples", "format": 99}, "data": []}', "newer mrc_lab"),
        ("a.json.gz", b"plain", "gzip"),
        (
            "a.csv",
            "question,context,answer\n誰？,設計者は山田です。,山田".encode("shift_jis"),
            "save it as UTF-8",
        ),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.json.gz", gzip.compress(b"[" + b"[]," * 9_000_000), "over 200 times its size"),
        ("a.csv", b"question,context,answer,is_impossible\nWho?,Ida,Ida,maybe", "true or false"),
        ("a.csv", (INPUTS / "exports" / "dataset-to-csv.csv").read_bytes(), "export with to_json"),
        ("a.csv", (INPUTS / "exports" / "answer-inside-word.csv").read_bytes(), "not in the passage"),
        ("a.xlsx", b"PK", "not a whole .xlsx"),
        ("a.parquet", b"PAR1", "Parquet"),
        ("a.csv", b"q,c,a\n1,2,3", "no header row"),
        ("a.csv", b"question,context,answer\nWho?,Yes, Ida,Ida", "line 2 has more cells"),
        ("a.csv", b'question,context,answer\nWho?,"Ida,Ida', "unbalanced quotes"),
        ("a.csv", b"question,context,answer,answer_start\nWho?,Ida,Ida,x", "line 2: 'answer_start'"),
        ("a.pdf", b"%PDF", "must end in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_the_file_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        lab.load_examples(tmp_path / name)


def test_a_file_over_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    with pytest.raises(ValueError, match="limit of 100 bytes"):
        lab.load_examples(INPUTS / "clean.json")


def test_an_answer_without_an_offset_is_found_as_a_whole_word(tmp_path):
    (tmp_path / "a.tsv").write_text('question\tcontext\tanswer\nHow many?\t"In 1945,\nall 4 left."\t4\n')
    (example,) = lab.load_examples(tmp_path / "a.tsv")
    assert example.answers[0].start == example.context.index("4 left")


def test_an_answer_matches_across_a_no_break_space(tmp_path):
    (tmp_path / "a.csv").write_text(
        "question,context,answer\nWho?,By Ida\xa0Moss.,Ida Moss", encoding="utf-8"
    )
    assert lab.load_examples(tmp_path / "a.csv")[0].answers == (lab.Answer("Ida\xa0Moss", 3),)


def test_squad_comes_through_datasets_unless_it_is_local(monkeypatch, tmp_path):
    import datasets

    row = json.loads((INPUTS / "flat.jsonl").read_bytes())
    hub = {("rajpurkar/squad", "validation"): datasets.Dataset.from_list([row])}
    monkeypatch.setattr(datasets, "load_dataset", lambda name, split: hub[name, split])
    monkeypatch.setenv("MRC_LAB_DATA", str(tmp_path))
    assert lab.load_examples("squad-dev") == lab.load_examples(INPUTS / "clean.json")
    lab.save_examples(SAMPLE[:3], tmp_path / "squad-dev-v1.1.json")
    assert lab.load_examples("squad-dev") == SAMPLE[:3]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, and the local address at which it is served. The first request for any file fails."""
    (folder := tmp_path / "served").mkdir()
    asked = []

    class Flaky(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            return self.send_error(503) if asked.count(self.path) == 1 else super().do_GET()

    monkeypatch.delenv("MRC_LAB_DATA", raising=False)
    monkeypatch.setattr(downloads, "RETRIES", 1)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Flaky, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_retried_checked_and_cached(served, monkeypatch):
    folder, address = served
    shutil.copy(INPUTS / "clean.json", folder)
    addresses = [f"{address}/gone.json", f"{address}/clean.json"]
    monkeypatch.setitem(sources.DOWNLOADS, "addsent", (addresses, "0" * 64))
    with pytest.raises(OSError, match=r"MRC_LAB_DATA.*404.*SHA256"):
        lab.load_examples("addsent")
    assert not list(storage.cache_folder().iterdir())
    digest = hashlib.sha256((INPUTS / "clean.json").read_bytes()).hexdigest()
    monkeypatch.setitem(sources.DOWNLOADS, "addsent", (addresses, digest))
    downloaded = lab.load_examples("addsent")
    (folder / "clean.json").unlink()
    assert lab.load_examples("addsent") == downloaded == lab.load_examples(INPUTS / "clean.json")


def test_spacys_model_is_fetched_on_first_use(served, tmp_path, monkeypatch):
    import spacy

    (folder, address), release = served, "en_core_web_md-3.8.0"
    (inside := tmp_path / "wheel" / "en_core_web_md").mkdir(parents=True)
    spacy.blank("en", meta={"name": "stand_in"}).to_disk(inside / release)
    wheel = Path(shutil.make_archive(folder / release / "wheel", "zip", inside.parent))
    monkeypatch.setattr(spacy.util, "is_package", lambda _: False)
    monkeypatch.setattr(language, "SPACY_RELEASES", address)
    monkeypatch.setattr(
        language, "SPACY_SHA256", {"en_core_web_md": hashlib.sha256(wheel.read_bytes()).hexdigest()}
    )
    with pytest.raises(OSError, match=r"spacy download en_core_web_md.*404"):
        language.spacy_model.__wrapped__()
    wheel.rename(wheel.with_name(f"{release}-py3-none-any.whl"))
    assert language.spacy_model.__wrapped__().meta["name"] == "stand_in"


def test_a_failed_wordnet_download_names_the_cause_and_the_cure(monkeypatch):
    import nltk

    class Missing:
        def ensure_loaded(self):
            raise LookupError

    refusal = nltk.downloader.ErrorMessage(None, "refusing a proxied fetch")
    monkeypatch.setitem(vars(importlib.import_module("nltk.corpus")), "wordnet", Missing())
    monkeypatch.setattr(nltk.downloader.Downloader, "incr_download", lambda *_, **__: iter([refusal]))
    with pytest.raises(OSError, match=r"nltk\.downloader wordnet.*refusing a proxied fetch"):
        language.wordnet.__wrapped__()


@pytest.mark.parametrize(("name", "rows"), [("addsent", 3560), ("addonesent", 1787)])
def test_the_published_sets_load_in_whole_groups(public_data, name, rows):
    everything = lab.load_examples(name)
    assert (len(everything), len({e.question_id for e in everything})) == (rows, 1000)
    assert sum(e.insertion is not None for e in everything) == rows - 1000
    some = lab.load_examples(name, limit=50, seed=1)
    chosen = {example.question_id for example in some}
    assert len(chosen) == 50 and some == [e for e in everything if e.question_id in chosen]


def test_a_split_is_by_article_or_else_by_passage():
    kept, held_out = lab.split_examples(SAMPLE, held_out=0.2)
    assert (len(kept), len(held_out)) == (160, 40)
    assert not {e.title for e in kept} & {e.title for e in held_out}
    untitled = [replace(example, title="") for example in SAMPLE]
    kept, held_out = lab.split_examples([*untitled, *(e.insert("x") for e in untitled)], held_out=0.2)
    assert len(held_out) == 80
    assert not {e.context.removesuffix(" x") for e in kept} & {e.context for e in held_out}
    with pytest.raises(ValueError, match="single passage"):
        lab.split_examples(SAMPLE[:5])


def test_a_few_articles_are_not_halved_to_hold_out_a_tenth():
    assert [len(part) for part in lab.split_examples(SAMPLE[:20])] == [15, 5]


def test_any_iterable_of_examples_will_do(trained, tmp_path):
    some = SAMPLE[:10]
    lab.save_examples(iter(some), tmp_path / "a.json")
    assert lab.load_examples(tmp_path / "a.json") == some
    assert lab.score(iter(some), trained.predict(iter(some))).n == 10
    assert lab.attack(trained, some[0], "copy")[0].text == lab.attack(trained, iter(some), "copy")[0].text
    assert lab.train(trained, iter(some), validation=iter(some), epochs=1).history[0]["validation_f1"] > 50
    assert lab.report(trained, iter(some), sets="copy").cells["n"].tolist() == [10, 10]
    with pytest.raises(TypeError, match="Example objects"):
        trained.predict("Who?")
    with pytest.raises(ValueError, match="no examples to save"):
        lab.save_examples([], tmp_path / "a.json", overwrite=True)


def test_nothing_is_overwritten_unasked_or_left_half_written(tmp_path):
    path = tmp_path / "mine.json"
    path.write_text("mine")
    with pytest.raises(FileExistsError):
        lab.save_examples([marked("[Ida]")], path)
    with pytest.raises(KeyboardInterrupt), storage.atomic(path, overwrite=True) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(FileExistsError, match="did not write"):
        storage.require_free(tmp_path, overwrite=True, marker="run.json")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("mine.json", "mine")]


CAPTAIN, CAFE, YEAR = ("Mira Tolland", 80), ("Café Brume", 64), ("1987", 25)
EXPORTS = {
    "spreadsheet-numbers.csv": [CAPTAIN, ("1,000", 42), YEAR],
    "impossible.csv": [CAPTAIN],
    "offset-in-utf16.json": [("Pier 4", 13)],
    "excel-ansi.csv": [CAPTAIN, CAFE],
    "excel-unicode.tsv": [CAPTAIN, CAFE],
    "squad.parquet": [CAPTAIN, YEAR],
    **dict.fromkeys(
        ("flat-answer.jsonl", "mrqa.jsonl.gz", "foreign-key.json", "label-studio.json"), (CAPTAIN,)
    ),
}


def golds(source):
    with warnings.catch_warnings(action="ignore"):
        return [(e.answers[0].text, e.answers[0].start) for e in lab.load_examples(source)]


@pytest.mark.parametrize(("name", "expected"), EXPORTS.items())
def test_files_as_other_tools_export_them(name, expected):
    assert golds(INPUTS / "exports" / name) == list(expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_decomposed_accents():
    examples = lab.load_examples(INPUTS / "exports" / "decomposed-accents.csv")
    assert [unicodedata.normalize("NFC", e.answers[0].text) for e in examples] == [
        "Mira Tolland",
        "Café Brume",
    ]


def test_a_table_is_the_same_in_every_form(tmp_path):
    nested = pd.read_parquet(INPUTS / "exports" / "squad.parquet")
    sheet = nested.assign(answers=["Mira Tolland", 1987], answer_start=[80.0, None]).rename(columns=str.title)
    sheet.to_excel(tmp_path / "a.xlsx", startrow=2, index=False)
    sheet.to_csv(tmp_path / "a.txt", sep="\t", encoding="utf-16", index=False)
    listed = nested.assign(answers=[{k: v.tolist() for k, v in row.items()} for row in nested.answers])
    listed.to_csv(tmp_path / "a.csv")
    flattened = pd.json_normalize(listed.to_dict("records"))
    for source in (nested, nested.to_dict("records"), sheet, flattened, *tmp_path.glob("a.*")):
        assert golds(source) == [CAPTAIN, YEAR]
    assert lab.load_examples(INPUTS / "exports" / "mrqa.jsonl.gz")[0].id == "f1"


@pytest.mark.parametrize(
    ("context", "answer", "start", "expected"),
    [
        ("The north pier has no gate.", "no", None, ("no", 19)),
        ("Of 21000, 1,000 left.", "1000", None, ("1,000", 10)),
        ("It was 3.5, then 5.", "5", None, ("5", 17)),
        ("Of 1,000,000, 50% left.", 0.5, None, ("50%", 14)),
        ("x" * 34 + " 7 and 7", "7", "3.5E+01", ("7", 35)),
        ("At Café Brume.", unicodedata.normalize("NFD", "café brume"), None, ("Café Brume", 3)),
        ("At Cafe\u0301 B.", "Café", None, ("Cafe\u0301", 3)),
        ("It is O’Neil’s.", "O'Neil", None, ("O’Neil", 6)),
        ("設計者は山田です。", "山田", None, ("山田", 4)),
        ("éééééé ab ab ab", "ab", 14, ("ab", 13)),  # no unit fits, so the nearest
        ("ééééé ab ab ab", "ab", 11, ("ab", 6)),  # bytes
        ("a\r\n\r\n\r\n\r\nb, b, b", "b", 8, ("b", 12)),  # a line end as one character
    ],
)
def test_an_answer_is_found_as_the_passage_writes_it(context, answer, start, expected):
    assert golds([{"question": "Q?", "context": context, "answer": answer, "answer_start": start}]) == [
        expected
    ]


@pytest.mark.parametrize("flag", [True, "true", "TRUE", 1, 1.0])
def test_an_impossible_question_is_left_out(flag):
    row = {"question": "Who?", "context": "Ida did.", "answer": "Ida", "is_impossible": 0}
    with pytest.warns(UserWarning, match=r"\(2\).*unanswerable"):
        examples = lab.load_examples([row, row | {"is_impossible": flag}])
    assert [example.id for example in examples] == ["1"]


@pytest.mark.parametrize(
    "passages", [['"Hello," said Ida.', "So Ida said."], ['"Hello, Ida', 'Ida said bye"']]
)
def test_a_quotation_mark_in_an_unquoted_tsv_is_text(tmp_path, passages):
    (tmp_path / "a.tsv").write_text(
        "question\tcontext\tanswer\n" + "".join(f"Who?\t{p}\tIda\n" for p in passages)
    )
    assert [example.context for example in lab.load_examples(tmp_path / "a.tsv")] == passages


@pytest.mark.parametrize(
    "text", ["设计者是山田。", "Это Ида!!! ±×÷ ¤¤¤ §§ ¶¶", "Ã©Ã¨ ½¾ ∑∂√∞", "é", "€5 – “Ida”"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_files_are_never_taken_for_another_encoding(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_text(f"question,context,answer\nQ,{text * 9} x,x", encoding=encoding)
    assert lab.load_examples(tmp_path / "a.csv")[0].context == f"{text * 9} x"


def test_squads_own_passages_are_decoded_rightly(public_data):
    passages = sorted({e.context for e in lab.load_examples("squad-dev") if not e.context.isascii()})
    assert len(passages) > 500 and all(files.decoded(text.encode()) == text for text in passages)


def test_a_small_file_takes_little_memory():
    lab.load_examples(INPUTS / "exports" / "mrqa.jsonl.gz")
    tracemalloc.start()
    lab.load_examples(INPUTS / "clean.json"), lab.load_examples(INPUTS / "exports" / "mrqa.jsonl.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


def test_a_split_holds_out_about_its_share_when_one_article_has_nearly_all():
    examples = [replace(e, title="small" if i == 0 else "large") for i, e in enumerate(SAMPLE)]
    assert all(10 <= len(lab.split_examples(examples, seed=seed)[1]) <= 40 for seed in range(6))


def test_two_insertions_are_both_kept(tmp_path):
    original = marked("One. It was [Ida]. Two.")
    twice = original.insert("Zed came. Zed left.", 5).insert("Tom.")
    thrice = twice.insert("Al.", twice.context.index("Zed left"))
    assert [thrice.context[a:b].strip() for a, b in thrice.inserted_spans] == [
        "Zed came.",
        "Al.",
        "Zed left.",
        "Tom.",
    ]
    assert thrice.without_insertions()[0].context.split() == original.context.split()
    assert [i.text for i in language.focus(twice, 0).insertions] == ["Zed came. Zed left.", "Tom."]
    lab.save_examples([twice, thrice], tmp_path / "a.json")
    assert lab.load_examples(tmp_path / "a.json") == [twice, thrice]


def test_fingerprints_of_stored_runs_still_match(public_data):
    stored = storage.read_record(VERSION_1 / "table2-both.json", "result")["sources"]
    assert storage.fingerprint(lab.load_examples("addsent")) == stored["addsent"]


def test_saved_weights_are_as_readable_as_any_file(tmp_path):
    student().save(tmp_path / "reader")
    (tmp_path / "usual").touch()
    assert {file.stat().st_mode for file in (tmp_path / "reader").iterdir()} == {
        (tmp_path / "usual").stat().st_mode
    }
