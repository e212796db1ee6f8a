import csv
import json
import re
from dataclasses import dataclass, replace

import pandas as pd
import pytest
from scipy.stats import binom, binomtest
from tiny import SAMPLE, FavouriteWordReader, marked

import mrc_lab as lab
from mrc_lab._runtime import storage
from mrc_lab.attacks import ATTACKS, TextAttack
from mrc_lab.attacks.addany import AddAny
from mrc_lab.attacks.rules import AddNegAns
from mrc_lab.data import sources
from mrc_lab.reporting.selection import default_sets
from mrc_lab.reporting.tables import question_type, summarise

GULLIBLE = FavouriteWordReader({"Ida": 5.0, "quokka": 9.0})
STEADY = FavouriteWordReader({"Ida": 5.0})
READERS = {"gullible": GULLIBLE, "steady": STEADY}
# "copy" puts the lure into the first ten passages only.
QUESTIONS = [
    marked(
        "It rained. It was [Ida]. All left.", "Who fed the quokka?" if i < 10 else "When was it?", f"{i:024x}"
    )
    for i in range(40)
]


@pytest.fixture
def first_half(monkeypatch):
    """AddNegAns, made to put the lure into the first twenty passages."""

    def write(self, examples, *, seed):
        return (e.insert("quokka", 0) if int(e.id, 16) < 20 else None for e in examples)

    monkeypatch.setattr(AddNegAns, "write", write)
    return AddNegAns()


def cell(report, reader, label):
    return report.cells.set_index(["reader", "set"]).loc[reader, label]


@pytest.fixture
def published(tmp_path, monkeypatch):
    """An AddSent of four questions. The first two have a fooling row and a harmless one."""
    rows = QUESTIONS[:4] + [
        replace(e, id=f"{e.id}-high-conf-turk{k}", context=f"{e.context} {text}")
        for e in QUESTIONS[:2]
        for k, text in enumerate(["A quokka.", "A cat."])
    ]
    lab.save_examples(rows, tmp_path / "addsent.json")
    monkeypatch.setenv("MRC_LAB_DATA", str(tmp_path))


def test_a_worked_table(published, first_half):
    report = lab.report(READERS, QUESTIONS, sets=["addsent", "copy", first_half])
    assert list(report.table.columns) == ["DEV", "AS worst", "AS mean", "copy", "ANA", "average"]
    assert report.table.loc["gullible"].tolist() == [100, 50, 75, 75, 0, 25]
    assert report.table.loc["steady"].tolist() == [100] * 6
    assert report.cells.query("reader == 'steady'")["n"].tolist() == [40, 4, 8, 40, 20, 24]
    assert cell(report, "steady", "ANA").coverage == 0.5
    assert report.differences["f1"].tolist() == [0, 50, 25, 25, 100, 75]
    # Clopper and Pearson's exact interval for 30 of 40.
    assert cell(report, "gullible", "copy")[["low", "high"]].tolist() == pytest.approx([58.8, 87.3], abs=2.5)
    worked = report.cells.query("reader == 'gullible'")[["clean_f1", "fooled", "correct"]].fillna(-1)
    assert worked.to_numpy().tolist()[:5] == [
        [100, -1, -1],
        [100, 2, 4],
        [100, -1, -1],
        [100, 10, 40],
        [100, 20, 20],
    ]
    by_type = report.breakdown().query("reader == 'gullible' and set == 'copy'")
    assert by_type[["question_type", "f1", "n"]].to_numpy().tolist() == [["when", 100, 30], ["who", 0, 10]]
    by_position = report.breakdown("position").query("reader == 'steady'").groupby("set")["position"].agg(set)
    assert (by_position["ANA"], by_position["copy"]) == ({"start"}, {"start", "middle", "end"})
    assert {(reader, p.text) for reader, _, p in report.worst} == {("gullible", "quokka")}


def test_differences_are_paired_and_rows_of_one_question_move_together():
    rows = [
        {
            "reader": reader,
            "set": "S",
            "question_id": q,
            "em": 0,
            "clean_f1": 0,
            "status": "",
            "wrong": False,
            "flagged": False,
            "f1": 90 * (q % 2) + bonus,
        }
        for reader, bonus in [("a", 0), ("b", 10)]
        for q in range(100)
        for _ in range(9)
    ]
    cells, differences = summarise(pd.DataFrame(rows), seed=0)
    assert cells.loc[0, "high"] - cells.loc[0, "low"] == pytest.approx(2 * 1.96 * 4.5, abs=1.5)
    # Unpaired, it would be 10 ± 12.5. What is left is for the 3.6% of questions that 100 may have missed.
    assert differences.loc[0, ["f1", "low", "high"]].tolist() == pytest.approx([10, 6.02, 13.26], abs=0.01)


def test_a_limit_prefers_the_published_questions(published):
    report = lab.report(STEADY, QUESTIONS, sets=["addsent"], limit=6)
    assert report.cells["questions"].tolist() == [6, 4, 4, 4]
    assert any("6 of the 40" in note for note in report.notes)


def test_the_generated_set_stands_in_under_its_own_name(spacy_model, trained, monkeypatch):
    def offline(*_):
        raise OSError("no network")

    monkeypatch.delenv("MRC_LAB_DATA", raising=False)
    monkeypatch.setattr(sources, "download", offline)
    squad_like = [replace(example, id=f"{i:024x}") for i, example in enumerate(SAMPLE[:10])]
    for examples, reason in [
        (SAMPLE[:10], "none of these questions"),
        (squad_like, "could not be downloaded"),
    ]:
        report = lab.report(trained, examples, sets=default_sets(searched=False))
        assert list(report.table.columns) == [
            "DEV",
            "AS-gen",
            "AAC",
            "ANA",
            "denial",
            "held-out-static",
            "lie",
            "average",
        ]
        assert reason in report.notes[1]
        assert report.table.iloc[0, -1] == pytest.approx(report.table.iloc[0, 1:4].mean())


def test_a_searched_set_is_fixed_cached_and_never_averaged_on_its_source(monkeypatch, capsys, first_half):
    options = {"sets": ["addany", first_half], "search_limit": 12}
    monkeypatch.setitem(ATTACKS, "addany", lambda: AddAny(queries=30))
    monkeypatch.setattr(
        FavouriteWordReader, "__module__", "mrc_lab.tests"
    )  # only our readers' sets are cached
    outside = FavouriteWordReader({"Ida": 5.0, "quokka": 8.0})
    report = lab.report(READERS, QUESTIONS, source=outside, **options)
    assert re.search(r"addany: 12 questions, each up to 30 .* minute", capsys.readouterr().err)
    ids = report.scores.query("set == 'AA'").groupby("reader")["id"].agg(list)
    assert ids["gullible"] == ids["steady"] and len(ids["steady"]) == 12
    searched = cell(report, "gullible", "AA").f1
    assert 0 < searched < 100 and cell(report, "gullible", "average").f1 == pytest.approx(searched / 2)

    own = lab.report(READERS, QUESTIONS, source=GULLIBLE, **options)
    assert (cell(own, "gullible", "AA").f1, cell(own, "gullible", "average").f1) == (searched, 0)

    monkeypatch.setattr(AddAny, "edits", lambda *args, **options: pytest.fail("searched again"))
    assert lab.report(READERS, QUESTIONS, source=outside, **options).scores.equals(report.scores)
    with pytest.raises(pytest.fail.Exception):
        lab.report(READERS, QUESTIONS, source=outside, seed=1, **options)
    monkeypatch.setattr(storage, "code_fingerprint", lambda: "edited")
    with pytest.raises(pytest.fail.Exception):
        lab.report(READERS, QUESTIONS, source=outside, **options)
    with pytest.raises(ValueError, match="name one as the source"):
        lab.report(READERS, QUESTIONS, **options)


def test_the_fresh_column_attacks_each_reader_itself():
    readers = READERS | {"other": FavouriteWordReader({"Ida": 5.0, "fed": 9.0})}
    report = lab.report(readers, QUESTIONS[:10], sets=[], fresh=AddAny(queries=30))
    assert report.table.to_dict("list") == {"DEV": [100, 100, 100], "fresh": [0, 100, 0]}


def test_it_runs_on_every_reader(reader):
    report = lab.report(reader, SAMPLE[:4], sets=["copy"], fresh=lab.GradientAttack(max_steps=2))
    assert report.table.loc["reader", "DEV"] == pytest.approx(
        lab.score(SAMPLE[:4], reader.predict(SAMPLE[:4])).f1
    )


def test_exports_keep_users_text_as_text(tmp_path):
    examples = [marked("<script>x</script> $x^$ [Ida].", "=1+1 quokka <b>?", "=1+1")]
    report = lab.report({"=$x^$ <i>_50%": GULLIBLE, "_b": STEADY}, examples, sets=["copy"])
    report.to_html(tmp_path / "r.html")
    report.to_latex(tmp_path / "r.tex")
    report.to_csv(tmp_path / "r.csv", part="scores")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;x" in page and not re.search("<script|<i>|<link|href=", page)
    assert set(re.findall(r'src="(.{10})', page)) == {"data:image"}
    assert [text.get_text() for text in report.figure().legends[0].texts] == ["=$x^$ <i>_50%", "_b"]
    latex = (tmp_path / "r.tex").read_text()
    assert (
        r"\caption{=\$x\textasciicircum{}\$" in latex
        and r"\_50\%" in latex
        and "Tested on 1 question," in latex
    )
    with (tmp_path / "r.csv").open(newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["id"], first["reader"][:2], float(first["f1"])) == ("'=1+1", "'=", 100)
    with pytest.raises(FileExistsError):
        report.to_csv(tmp_path / "r.csv")


def test_question_types():
    questions = ["In what year?", "How many went?", "How?", "By whom, and when?", "Name it.", "誰？"]
    assert list(map(question_type, questions)) == ["what", "how many", "how", "who", "other", "other"]


def test_it_opens_with_what_was_tested_and_the_finding():
    text = " ".join(
        repr(lab.report(READERS, QUESTIONS, sets=["copy", "random"], data_name="zoo.csv")).split()
    )
    assert (
        text.startswith("Tested on 40 questions from zoo.csv") and "“gullible” (a reader of your own)" in text
    )
    assert "hardest set is “The question's own words”, on which F1 goes from 100.0 to 75.0" in text
    assert "“steady” scores +25.0" in text and "10 of 40 (25%)" in text


@pytest.mark.parametrize("n", [1, 3, 6, 20, 60])
def test_intervals_keep_their_promise_at_small_n(n):
    def interval(right):
        texts = {e.id: "Ida" if i < right else "no" for i, e in enumerate(examples)}
        return lab.score(examples, texts).f1_interval()

    examples = [marked("[Ida]", id=i) for i in range(n)]
    intervals = [interval(right) for right in range(n + 1)]
    assert intervals[-1][0] == pytest.approx(
        100 * binomtest(n, n).proportion_ci().low
    )  # Clopper and Pearson's
    for truth in (0.03, 0.2, 0.5, 0.7, 0.9):
        assert (
            sum(binom.pmf(k, n, truth) for k, (a, b) in enumerate(intervals) if a <= 100 * truth <= b) > 0.93
        )


def test_one_attack_at_two_settings_and_only_the_usual_one_is_averaged(monkeypatch):
    monkeypatch.setitem(ATTACKS, "addany", lambda: AddAny(queries=30))
    outside = FavouriteWordReader({"Ida": 5.0, "quokka": 8.0})
    both = lab.report(GULLIBLE, QUESTIONS[:12], sets=["addany", AddAny(queries=1)], source=outside)
    assert list(both.table.columns) == ["DEV", "AA", "AA(queries=1)", "average"]
    assert cell(both, "reader", "average").f1 == cell(both, "reader", "AA").f1 < 100
    assert cell(both, "reader", "AA(queries=1)").passes == 1 < cell(both, "reader", "AA").passes
    assert (
        "average" not in lab.report(GULLIBLE, QUESTIONS[:12], sets=[AddAny(queries=1)], source=outside).table
    )


def test_saved_attacks_give_a_table_of_transfer(tmp_path):
    readers = {"quokka": GULLIBLE, "fed": FavouriteWordReader({"Ida": 5.0, "fed": 9.0})}
    for lure in readers:
        lab.save_examples([e.insert(lure) for e in QUESTIONS[:10]], tmp_path / f"{lure}.json")
    report = lab.report(readers, QUESTIONS, sets=[tmp_path / f"{lure}.json" for lure in readers], limit=10)
    assert report.table.to_dict("list") == {"DEV": [100, 100], "quokka": [0, 100], "fed": [100, 0]}
    with pytest.raises(ValueError, match="no attacked version"):
        lab.report(readers, [replace(e, question="Other?") for e in QUESTIONS], sets=[tmp_path / "fed.json"])


@dataclass(frozen=True)
class ByHand(TextAttack):
    name = "by-hand"
    pattern: str

    def write(self, examples, *, seed):
        return (replace(e, context=self.pattern.format(e.context)) for e in examples)


def test_a_users_edit_without_insert_is_judged_rightly_and_can_be_rerun():
    attack = ByHand("{} A quokka.")
    assert lab.report(GULLIBLE, QUESTIONS, sets=[attack]).table.to_numpy().tolist() == [[100, 0]]
    (result,) = lab.attack(GULLIBLE, QUESTIONS[:1], json.loads(json.dumps(attack.settings())))
    assert (result.status, result.text, result.position) == ("fooled", "A quokka.", len(QUESTIONS[0].context))
    assert lab.attack(GULLIBLE, QUESTIONS[:1], ByHand("{}"))[0].status == "skipped"
    with pytest.raises(ValueError, match="may only insert text"):
        lab.attack(GULLIBLE, QUESTIONS[:1], ByHand("{:.22} quokkas went away."))


def test_two_texts_from_one_attack_have_a_position_in_the_original():
    @dataclass(frozen=True)
    class Twice(TextAttack):
        name = "twice"

        def write(self, examples, *, seed):
            return (e.insert("A cat sat.", 11).insert("A quokka.") for e in examples)

    (result,) = lab.attack(GULLIBLE, QUESTIONS[:1], Twice())
    assert (result.status, result.text, result.position) == ("fooled", "A cat sat. A quokka.", 11)
