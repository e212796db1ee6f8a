import functools
import hashlib
import http.server
import importlib
import json
import re
import threading
import warnings
from dataclasses import replace
from pathlib import Path

import pytest
from tiny import SAMPLE, marked, student

import mrc_lab as lab
from mrc_lab import data, formats, language, storage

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
        ("a.csv", "question,context,answer\nWho?,Inês,Inês".encode("cp1252"), "save it as UTF-8"),
        ("a.csv", b"q,c,a\n1,2,3", "no header row"),
        ("a.csv", b"question,context,answer\nWho?,Yes, Ida,Ida", "line 2 has more cells"),
        ("a.csv", b'question,context,answer\nWho?,"Ida,Ida', "unbalanced quotes"),
        ("a.csv", b"question,context,answer,answer_start\nWho?,Ida,Ida,x", "line 2: 'answer_start'"),
        ("a.xlsx", b"PK", "must end in"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_the_file_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        lab.load_examples(tmp_path / name)


def test_a_file_over_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 100)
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


def test_a_download_is_checked_and_cached(monkeypatch):
    monkeypatch.delenv("MRC_LAB_DATA", raising=False)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=INPUTS)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/clean.json"
        try:
            monkeypatch.setitem(data.DOWNLOADS, "addsent", (url, "0" * 64))
            with pytest.raises(OSError, match=r"MRC_LAB_DATA.*SHA256"):
                lab.load_examples("addsent")
            assert not list(storage.cache_folder().iterdir())
            digest = hashlib.sha256((INPUTS / "clean.json").read_bytes()).hexdigest()
            monkeypatch.setitem(data.DOWNLOADS, "addsent", (url, digest))
            downloaded = lab.load_examples("addsent")
        finally:
            server.shutdown()
    assert lab.load_examples("addsent") == downloaded == lab.load_examples(INPUTS / "clean.json")


def test_a_failed_wordnet_download_names_the_cure(monkeypatch):
    import nltk

    class Missing:
        def ensure_loaded(self):
            raise LookupError

    monkeypatch.setitem(vars(importlib.import_module("nltk.corpus")), "wordnet", Missing())
    monkeypatch.setattr(nltk, "download", lambda *args, **options: False)
    with pytest.raises(OSError, match=r"nltk\.downloader wordnet"):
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
