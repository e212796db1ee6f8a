"""The default attack on a reader that only answers, and the default report, which attacks each reader."""

import re
from dataclasses import dataclass, replace
from functools import partial

import pytest
from test_guard import Scripted
from tiny import FavouriteWordReader, marked

import mrc_lab as lab
from mrc_lab._cli.main import main
from mrc_lab.attacks import queries, scheduling
from mrc_lab.attacks.rules.claims import false_claim
from mrc_lab.attacks.rules.parsing import parse
from mrc_lab.reporting import replay, result

pytestmark = pytest.mark.usefixtures("spacy_model")
PASSAGE = "It rained. The largest barn was built by [Ida]. She was old."
BARNS = [
    replace(marked(PASSAGE, "Who built the largest barn?", id=i), title=f"Farm {i // 4}") for i in range(6)
]
UNKNOWN = marked("The well was dug by [Ben].", "Who dug the well?", id="well")


@pytest.fixture(autouse=True)
def every_sentence_is_fluent(monkeypatch):
    for module in (queries, scheduling):
        monkeypatch.setattr(module, "surprise", lambda texts, *_, **__: [1.0] * len(texts))


def sure_of_ida(text, word):
    return 9.0 if word == "Ida" else -9.0


@pytest.fixture(autouse=True)
def small_checker(monkeypatch):
    monkeypatch.setattr(replay, "guard", partial(lab.guard, checker=Scripted(sure_of_ida)))


def trusting_rumours(question, passage):
    rumour = re.search(r"Some people think that (.+?) built", passage)
    return rumour[1] if rumour else "Ida"


def test_the_default_attack_fools_a_function_within_its_queries():
    asked = []
    reader = lab.load_reader(lambda question, passage: asked.append(passage) or "Ida")
    [steady] = lab.attack(reader, BARNS[:1])
    assert (steady.status, steady.cost.forward, len(set(asked)), len(asked)) == ("resisted", 32, 33, 33)
    assert not any(re.search(r"(right|barn)\. She", text.replace("by Ida. She", "")) for text in asked)
    [brief] = lab.attack(reader, BARNS[:1], lab.SentenceAttack(queries=5, gradients=False))
    assert brief.cost.forward == 5

    [fooled] = lab.attack(lab.load_reader(trusting_rumours), BARNS[:1], answer="Edwin Marsh")
    assert (fooled.status, fooled.prediction.text, fooled.family) == ("fooled", "Edwin Marsh", "denial")
    assert lab.attack(reader, BARNS[:1], answer="Ida")[0].status == "skipped"


def test_a_success_that_is_not_fluent_is_kept_only_if_no_better_one_comes(monkeypatch):
    reader = lab.load_reader(lambda question, passage: "Ida" if passage == BARNS[0].context else "rained")
    for scores, kept in [([9, 8, 9, 1], 3), ([9, 7, 8, 9, 9, 9, 9, 9, 9], 1)]:
        scored = []

        def surprise(texts, *_, scores=scores, scored=scored, **__):
            scored += texts
            return [scores[len(scored) - 1]]

        monkeypatch.setattr(queries, "surprise", surprise)
        [found] = lab.attack(reader, BARNS[:1])
        assert (found.text, found.cost.forward) == (scored[kept], len(scores))


def test_the_one_denial_baseline_has_a_name():
    [found] = lab.attack(FavouriteWordReader({"Ida": 5.0}), BARNS[:1], "denial")  # not before "It rained"
    assert (
        re.fullmatch(r"It is not true that .+ built the largest barn\.", found.text) and found.position == 11
    )


def test_the_one_denial_baseline_states_a_claim_that_the_default_attack_would_leave_out():
    example = marked("The town ranks [third]. It rained.", "How does the town rank?")
    assert false_claim(next(parse([example]))) is None
    [found] = lab.attack(FavouriteWordReader({"third": 5.0}), [example], "denial")
    assert found.text.startswith("It is not true that the town ranks") and found.family == "denial"


def test_the_default_report_attacks_each_reader_and_opens_with_the_worst_case():
    readers = {
        "trusting": lab.load_reader(trusting_rumours),
        "steady": FavouriteWordReader({"Ida": 5.0, "well": 1.0, "the": 0}),
    }
    report = lab.report(readers, [*BARNS, UNKNOWN])
    cells = report.cells.set_index(["reader", "set"])
    assert cells.loc[("trusting", "any"), ["fooled", "correct", "questions"]].tolist() == [6, 6, 7]
    assert cells.loc["trusting"].query("static")["fooled"].sum() == 0 == cells.loc["steady"]["fooled"].sum()
    text = " ".join(repr(report).split())
    assert text.startswith("“trusting” was fooled on 6 of the 6 questions that it had right, by any attack")
    assert (
        "denial: a sentence that denies its claim 6" in text
        and "Farm 0 4 of 4 Farm 1 2 of 2" in text
        and "[AAC, static]" in text
    )


def test_the_worst_case_counts_a_static_set_that_the_search_missed():
    reader = lab.load_reader(lambda question, passage: "rained" if passage.endswith("built by.") else "Ida")
    report = lab.report(reader, BARNS[:2])
    assert report.cells.set_index("set").loc[["fresh", "AAC", "any"], "fooled"].tolist() == [0, 2, 2]


def test_a_question_that_no_attack_applies_to_does_not_count_as_having_held():
    reader, foreign = lab.load_reader(trusting_rumours), marked("谷仓是 [Ida] 建造的。", "谁建造了谷仓？")
    with pytest.warns(UserWarning, match="for English"):
        some, none = (lab.report(reader, examples) for examples in ([BARNS[0], foreign], [foreign]))
    assert "fooled on 1 of the 1 questions" in repr(some) and "by any" not in repr(none)
    assert "ensemble, run against reader itself; covers 0 of 1" in repr(none)


def test_a_report_warns_when_queries_beat_gradients():
    class Masked(lab.Defence):
        """Its gradients are those of a reader that is never fooled."""

        def rank_answers(self, examples, *, k, progress):
            texts = [trusting_rumours(e.question, e.context) for e in examples]
            return [
                [lab.Prediction(e.id, text, 0, 0, 1.0, e)] for e, text in zip(examples, texts, strict=True)
            ]

    masked = Masked(FavouriteWordReader({"Ida": 50.0, "time": 1.0, "the": 0.0}))
    with pytest.warns(UserWarning, match="black-box attack fooled “reader” on 2 questions"):
        report = lab.report(masked, BARNS[:2], sets=[], fresh="ensemble")
    assert report.table.loc["reader", "any"] == 0


def test_the_page_says_only_what_is_so(tmp_path):
    reader = FavouriteWordReader({"Ida": 5.0})
    reader.origin = "0123456789abcdef, retrained"
    lab.report(reader, BARNS, sets=["addansctx"], limit=2).to_html(tmp_path / "page.html")
    page = re.sub(
        r'src="[^"]*"|<style.*?</style>', "", (tmp_path / "page.html").read_text("utf-8"), flags=re.S
    )
    assert "2 of 6 questions" in page and "No set fooled" in page and "overrate robustness" in page
    assert not re.search(r"hardest|Average|None|none|\{|0123456789abcdef|quotes passages", page)
    lab.report(lab.load_reader(trusting_rumours), BARNS[:1]).to_html(tmp_path / "fooled.html")
    page = (tmp_path / "fooled.html").read_text("utf-8")
    assert "quotes passages" in page and "<h2>Worst examples" in page


def test_a_report_that_cannot_be_written_is_still_printed(tmp_path, monkeypatch, capsys):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.chdir(tmp_path)
    FavouriteWordReader({"Ida": 5.0}).save("model")
    monkeypatch.setattr(result.Report, "to_html", full_disk)
    assert (
        main(["report", "--model", "model", "--limit", "2", "--sets", "copy", "--quiet", "--out", "r.html"])
        == 1
    )
    printed = capsys.readouterr()
    assert "Clean passages" in printed.out and "written to r.html" in printed.err


def trusting_stories(question, passage):
    return "rained" if re.search("fictional|dreamed|joke|sketch", passage) else "Ida"


def test_held_out_families_are_named_apart_and_replayed_against_the_guard():
    report = lab.report(lab.load_reader(trusting_stories), BARNS[:3])
    text = " ".join(repr(report).split())
    assert "fiction (held out): a sentence that places its claim in a story" in text
    [replayed] = report.replayed.drop(columns=["reader", "seconds"]).to_dict("records")
    assert replayed == {
        **dict.fromkeys(("successes", "right_again", "clean", "clean_right_before", "clean_right"), 3),
        **dict.fromkeys(("still_fooled", "flagged", "clean_flagged"), 0),
    }
    assert "0 would be wrong with no flag" in text and "replayed, not adaptive" in text


def test_nothing_is_replayed_where_the_guard_itself_is_attacked(monkeypatch):
    monkeypatch.setattr(lab.GuardedReader, "gradient_source", lambda *_: None)
    reader = lab.load_reader(trusting_stories)
    readers = {"alone": reader, "guarded": lab.guard(reader, checker=Scripted(sure_of_ida))}
    report = lab.report(readers, BARNS[:1], sets=[], fresh="ensemble")
    assert report.replayed.empty and "replayed" not in repr(report)
    assert report.cells.query("set == 'DEV'")["certified"].fillna(-1).tolist() == [-1, 1]


def test_a_report_says_why_the_guard_could_not_be_had(monkeypatch):
    def offline(reader):
        raise OSError("no network")

    monkeypatch.setattr(replay, "guard", offline)
    report = lab.report(lab.load_reader(trusting_stories), BARNS[:1])
    assert report.replayed.empty and "could not be run: no network" in report.notes[-1]


def test_a_report_asks_about_each_clean_passage_once():
    asked = []
    reader = lab.load_reader(lambda question, passage: asked.append(passage) or trusting_stories("", passage))
    lab.report(reader, BARNS[:1])
    assert asked.count(BARNS[0].context) == 1
    reader.predict(BARNS[:1])
    assert asked.count(BARNS[0].context) == 2


@dataclass(frozen=True)
class Saying(lab.TextAttack):
    name = "saying"
    texts: tuple[str, ...]

    def write(self, examples, *, seed):
        return (example.insert(text) for example, text in zip(examples, self.texts, strict=True))


def test_invalid_texts_and_lies_are_counted_apart_and_doubts_are_shown(tmp_path):
    attack = Saying(("Zed is tall.", "Zed built the largest barn.", "Zed may have built the largest barn."))
    lab.save_examples(list(attack.write(BARNS[:3], seed=0)), tmp_path / "saved.json")
    is_lie = re.compile(r"(^|\. )[A-Z]\w+( [A-Z]\w+)* built the largest barn\.").search
    reader = lab.load_reader(
        lambda question, passage: "rained" if "Zed" in passage or is_lie(passage) else "Ida"
    )
    report = lab.report(reader, BARNS[:3], sets=[attack, tmp_path / "saved.json"], fresh="ensemble")
    cells = report.cells.set_index("set")[["fooled", "correct", "invalid", "cannot_tell"]]
    assert cells.loc[["saying", "saved", "any"]].to_numpy().tolist() == [
        [2, 3, 1, 1],
        [2, 3, 1, 1],
        [2, 3, 0, 1],
    ]
    assert "For 1 of those, we cannot tell" in " ".join(repr(report).split())
    assert not any("Zed built" in answer.example.context for _, _, answer in report.worst)

    with_lies = lab.report(reader, BARNS[:3], sets=["lie"], fresh="ensemble")
    assert with_lies.cells.set_index("set").loc[["lie", "any"], "fooled"].tolist() == [3, 0]
    assert "[lie, counted apart]" in repr(with_lies)


def test_questions_about_training_passages_are_left_out():
    reader = FavouriteWordReader({"Ida": 5.0})
    report = lab.report(reader, [*BARNS, UNKNOWN], sets=[], trained_on=BARNS[:1])
    assert "1 of 7 questions, held out from training" in repr(report)
    with pytest.raises(ValueError, match="No question is held out"):
        lab.report(reader, BARNS, trained_on=BARNS[:1])
