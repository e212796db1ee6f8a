"""The default defence: the veto, its loss, its budget, its texts and the shipped adapter."""

import math
import random
from collections import Counter
from dataclasses import asdict, replace

import pytest
import tiny
import torch
import transformers
from safetensors import safe_open
from safetensors.torch import save_file
from tiny import SAMPLE, FavouriteWordReader, marked

import mrc_lab as lab
from experiments.tables.results import recorded
from mrc_lab import course
from mrc_lab._runtime import storage
from mrc_lab.attacks import MixedAttack, resolve
from mrc_lab.attacks.rules.counterparts import true_counterparts
from mrc_lab.defences.outcome import describe_veto
from mrc_lab.defences.veto import adapter, budget
from mrc_lab.defences.veto.reader import HARDENED, veto
from mrc_lab.defences.veto.training import veto_loss
from mrc_lab.language import answer_sentence, sentence_starts, shortened
from mrc_lab.metrics import contains_answer

RECIPES = lab.Recipe(), lab.Recipe.plain(), lab.Recipe.paper()
SMALL = {"attack": MixedAttack(rules=0), "attacked": 8, "clean": 4, "counterparts": 0}


def with_likings(untouched, retrained, **options):
    reader = lab.VetoedReader(FavouriteWordReader(untouched), **options)
    reader.twin = FavouriteWordReader(retrained)
    return reader


def test_the_veto_on_worked_numbers():
    untouched, retrained = (torch.tensor([[p]] * 2).log() for p in ([0.6, 0.3, 0.1], [0.075, 0.2, 0.725]))
    # The first token fell 8 times, which is 4 beyond a margin of 2, so it is divided by 4³. The second fell
    # within the margin, and a rise counts for nothing.
    expected = torch.tensor([0.6 / 64, 0.3, 0.1])
    torch.testing.assert_close(veto(untouched, retrained, math.log(2)).exp()[0, 0], expected / expected.sum())
    assert torch.equal(veto(untouched, retrained, None), untouched)


def test_the_loss_on_worked_numbers():
    thrice = [{"Ida": 3 * math.log(a), "Tom": 0.0, "Zed": 3 * math.log(z)} for a, z in ((3, 50), (1, 6))]
    reader = with_likings(*thrice)
    # At temperature 3 and without Zed, they give Ida 3/4 and 1/2. The second leaves 2/8 outside the text.
    drift, refusal = 0.75 * math.log(1.5) + 0.25 * math.log(0.5), math.log(4)
    loss = veto_loss(reader, [reader.encode(marked("[Ida] Tom").insert("Zed", 4))])
    assert loss.item() == pytest.approx(9 * drift + 2 * 3 * refusal)


@pytest.mark.parametrize("family", adapter.STACKS)
def test_a_fork_reads_as_two_whole_models_and_runs_its_lower_half_once(family):
    config = {"n_layers": 2, "n_heads": 2, "dim": 32, "hidden_dim": 64} if family == "distilbert" else {}
    reader = tiny.vetoed(tiny.transformer(family, tiny.word_piece_tokenizer(), **config).double())
    encoded, calls = [reader.encode(example) for example in SAMPLE[:12:5]], []
    expected = torch.stack(
        [torch.stack(r.log_probs(encoded)) for r in (reader.untouched, reader.retrained())]
    )
    for layers in map(adapter.layers_of, (reader.untouched, reader.twin)):
        layers[0].register_forward_hook(lambda _, inputs, __: calls.append(len(inputs[0])))
    torch.testing.assert_close(reader.both_readings(encoded), expected)
    assert sum(calls) == len(encoded) and not torch.allclose(*expected)


def test_a_veto_never_changes_the_untouched_reader_and_can_be_hardened_again(reader, tmp_path):
    untouched = getattr(reader, "untouched", reader).fingerprint()
    once = lab.harden(reader, SAMPLE[:20], **SMALL).reader
    twice = lab.harden(once, SAMPLE[:20], out=tmp_path / "run", seed=1, **SMALL).reader
    saved = lab.load_reader(tmp_path / "run", device="cpu")
    assert saved.untouched.fingerprint() == untouched
    assert saved.fingerprint() == twice.fingerprint() != once.fingerprint()
    assert [p.text for p in saved.predict(SAMPLE[:3])] == [p.text for p in twice.predict(SAMPLE[:3])]


def test_the_retrained_weights_open_only_under_their_own_name(tmp_path):
    run = lab.harden(tiny.bert(), SAMPLE[:20], out=tmp_path, **SMALL)
    opened = transformers.AutoModelForQuestionAnswering.from_pretrained
    plain = lab.load_reader(
        opened(tmp_path / "reader" / "retrained-without-veto"), tokenizer=tiny.bert().tokenizer
    )
    assert plain.fingerprint() == run.reader.retrained().fingerprint() != tiny.bert().fingerprint()
    with pytest.raises((OSError, ValueError)):
        opened(tmp_path / "reader")


def test_a_veto_learns_to_refuse_its_texts_and_keeps_the_clean_answers(trained):
    run = lab.harden(
        trained, SAMPLE[:10], attack=lab.GradientAttack(), keep_failed=False, validation=[], epochs=40
    )
    before, after = (lab.score(run.adversarial, r.predict(run.adversarial)).f1 for r in (trained, run.reader))
    assert len(run.adversarial) >= 5 and before == 0 and after > 80
    assert lab.score(SAMPLE[:10], run.reader.predict(SAMPLE[:10])).f1 == 100
    assert run.reader.margin == 3 and "cautious" in str(run)


def curve(n, changed, lost):
    points = zip((0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 9.0, None), changed, lost, strict=True)
    return [
        {"margin": m, "clean_n": n, "clean_changed": c, "clean_change": -f1, "clean_interval": [-f1 - 0.2, 0]}
        for m, c, f1 in points
    ]


@pytest.mark.parametrize(
    ("n", "changed", "lost", "margin"),
    [
        (800, [0] * 9, [0] * 9, 0.5),
        (800, [3] * 8 + [0], [0.75, 0.4, 0.25] + [0] * 6, 1.5),  # by F1, and then by its interval
        (800, [12, 9, 8, 7, 6, 0, 0, 0, 0], [0] * 9, 3.0),  # by the changed answers, which F1 does not show
        (800, [0, 0, 0, 9, 0, 0, 0, 0, 0], [0] * 9, 3.0),  # luck at a stronger setting does not count
        (800, [9] * 8 + [0], [0] * 9, None),
        (799, [0] * 9, [0] * 9, 3.0),  # too few to measure
        (50, [5] * 5 + [1, 0, 0, 0], [10] * 5 + [2, 0, 0, 0], 4.0),  # and still enough to see harm
    ],
)
def test_the_strongest_margin_within_the_budget(n, changed, lost, margin):
    assert budget.choose(curve(n, changed, lost), 0.5, 2.0)["margin"] == margin


def test_true_counterparts_limit_the_margin():
    points = curve(2000, [0] * 9, [0] * 9)
    for point, lost in zip(points, [9, 9, 9, 2.1, 2, 0, 0, 0, 0], strict=True):
        point |= {"counterpart_n": 400, "counterpart_change": -lost}
    assert budget.choose(points, 0.5, 2.0)["margin"] == 3.0


def test_the_measured_cost_and_gain_are_the_readers_own():
    reader = with_likings({"Ida": 2.0, "Tom": 1.9, "Zed": 2.5}, {"Ida": 0.0, "Tom": 2.0, "Zed": -9.0})
    clean = [marked("[Ida] Tom" if i < 8 else "[Tom] x", id=i) for i in range(800)]
    groups = {"clean": clean, "attacked": [e.insert("Zed") for e in clean[8:18]]}
    row = budget.calibrate(reader, groups, lab.Recipe(), progress=False)
    # Ida's probability falls from 0.525 to 0.119, by 1.48 in its log, so margins under that lose her answers.
    assert [point["clean_changed"] for point in row["curve"]] == [8, 8] + [0] * 10
    assert (row["margin"], row["clean_change"], row["attacked_change"]) == (1.5, 0, 100)
    assert row["curve"][0]["clean_change"] == -1 and "Gain: +100.0 F1" in describe_veto(row)[-1]
    row = budget.calibrate(reader, groups, lab.Recipe(budget=5), progress=False)
    assert row["margin"] == 0.5 and row["broken"] == {str(i): ["Ida", "Tom"] for i in range(8)}


def test_a_run_lists_what_it_broke_and_says_when_the_data_is_too_small(trained, tmp_path, spacy_model):
    options = {"attack": "copy", "recipe": lab.Recipe.plain(distill=0.0, learning_rate=0.3, iterations=1)}
    with pytest.warns(UserWarning, match="only 20 questions .* about 600"):
        run, _ = course.hardened(trained, SAMPLE[20:40], tmp_path, validation=SAMPLE[:10], **options)
    after = {p.id: p.text for p in run.reader.predict(SAMPLE[:10]) if lab.f1(p.text, p.example) < 1}
    listed = {b.example.id: b.after for b in run.broken if b.example in SAMPLE}
    assert listed == after != {} and all(lab.f1(b.before, b.example) > 0 for b in run.broken)
    assert run.history[-1]["broken"] == [b.example.id for b in run.broken] and "became" in str(run)
    again, _ = course.hardened(trained, SAMPLE[20:40], tmp_path, validation=SAMPLE[:10], **options)
    assert again.broken == run.broken


def test_true_counterparts_repeat_the_question_and_keep_the_answer(spacy_model):
    barn = marked("It rained. The work was [Ida]'s. It ended.", "Who built the largest barn?")
    made = [next(true_counterparts([barn], seed=seed)) for seed in range(40)]
    assert all(e.answers[0].text == "Ida" and not e.is_attacked for e in made)
    said = {(e.question, e.context.removeprefix("It rained. ").removesuffix(" It ended.")) for e in made}
    assert said >= {
        (barn.question, "Ida built the largest barn."),
        (barn.question, "Who built the largest barn? Ida."),
        ("Who did not build the largest barn?", "Ida did not build the largest barn."),
    }
    assert all(("did not" in question) == ("not " in text.replace("(not", "")) for question, text in said)


def test_every_recipe_but_the_papers_trains_on_true_counterparts(spacy_model):
    sizes = {"attack": "copy", "attacked": 6, "clean": 2, "iterations": 1, "epochs": 1, "validation": []}
    runs = (lab.harden(tiny.student(), SAMPLE[:20], recipe=r, **sizes) for r in RECIPES)
    assert [run.history[-1]["examples"] for run in runs] == [14, 14, 8]


def damaged(weights, how):
    last = max(weights)
    if how == "missing":
        del weights[last]
    else:
        weights[last][-1] = {"zeroed": 0.0, "nan": math.nan}[how]
    return weights


@pytest.mark.parametrize("has_checksum", [True, False], ids=["today's", "release 0.2's"])
@pytest.mark.parametrize("how", ["zeroed", "missing", "nan"])
def test_a_damaged_adapter_is_refused_in_one_line(how, has_checksum, tmp_path):
    reader, path = tiny.vetoed(tiny.bert()), tmp_path / "veto" / "adapter.safetensors"
    reader.save(path.parent)
    with safe_open(path, "pt") as file:
        weights = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        metadata = file.metadata() if has_checksum else None
    save_file(weights, path, metadata)
    assert lab.load_reader(path.parent, device="cpu").fingerprint() == reader.fingerprint()
    save_file(damaged(weights, how), path, metadata)
    with pytest.raises(ValueError, match=r"^The adapter .* is damaged: .*\. Copy it again\.$"):
        lab.load_reader(path.parent)


def test_an_adapter_beside_other_weights_is_refused(tmp_path):
    tiny.vetoed(tiny.bert().double()).save(tmp_path / "veto")
    assert lab.load_reader(tmp_path / "veto").has_adapter  # the same weights, in another type
    other = tiny.bert()
    other.model.qa_outputs.bias.data += 1
    other.save(tmp_path / "veto" / "untouched", overwrite=True)
    with pytest.raises(ValueError, match="made for other weights"):
        lab.load_reader(tmp_path / "veto")


def test_a_short_passage_has_the_answers_sentence_and_at_most_one_more():
    cut = [shortened(example, random.Random(i)) for i, example in enumerate(SAMPLE[:60])]
    assert {len(sentence_starts(example.context)) - 1 for example in cut} == {1, 2}
    assert all(
        e.context[slice(*answer_sentence(e))] in short.context for e, short in zip(SAMPLE, cut, strict=False)
    )


def test_the_default_texts_are_of_several_kinds_and_cost_no_pass(trained, spacy_model, monkeypatch):
    monkeypatch.setattr(trained, "forward", lambda *_: pytest.fail("the reader was asked"))
    texts = [edit.example for edit in MixedAttack().edits(trained, SAMPLE[:80], seed=0) if edit.example]
    kinds = Counter((e.insertion.attack, e.insertion.text.endswith(".")) for e in texts)
    assert (
        min(
            kinds[kind]
            for kind in [("addsentdiverse", True), ("denial", True), ("gradient", True), ("gradient", False)]
        )
        > 3
    )
    assert len(texts) > 75 and not any(contains_answer(e.insertion.text, e) for e in texts)
    without_rules = MixedAttack(rules=0).edits(trained, SAMPLE[:20], seed=0)
    assert {edit.example.insertion.attack for edit in without_rules if edit.example} == {"gradient"}


def test_recorded_settings_keep_their_meaning():
    stored = storage.read_record(tiny.VERSION_1 / "table2-tuned-0.json", "result")
    recipe = replace(lab.Recipe(), **{k: v for k, v in stored["settings"].items() if k != "seed"})
    assert recipe == lab.Recipe.plain(counterparts=recipe.counterparts)
    assert resolve(stored["attack"]) == recipe.default_attack
    assert not recipe.vetoes and not lab.Recipe.paper().vetoes


def test_the_shipped_adapter_is_the_recorded_default_run(distilbert):
    hardened, run = lab.load_reader(HARDENED, device="cpu"), recorded("table2-tuned-0")
    assert (hardened.fingerprint(), distilbert.fingerprint()) == (
        run["trained_fingerprint"],
        run["reader_fingerprint"],
    )
    assert run["settings"] == asdict(lab.Recipe()) | {"seed": 0} and resolve(run["attack"]) == MixedAttack()
    assert sum(file.stat().st_size for file in storage.packaged(HARDENED).iterdir()) < 5e6
    lured = SAMPLE[1].insert("The lamp at Gannet Point was first lit in 1902.", 0)
    assert [reader.predict([lured])[0].text for reader in (distilbert, hardened)] == ["1902", "1874"]
    with pytest.raises(ValueError, match="other weights"):
        lab.VetoedReader.from_adapter(tiny.bert(), storage.packaged(HARDENED))


def test_the_default_run_keeps_only_successful_texts_if_asked(spacy_model):
    reader = FavouriteWordReader({"Ida": 5.0, "not": 9.0, "time": 0.1, "water": 0.2, "the": 0.0})
    examples = [marked("The barn was built by [Ida].", "Who built the barn?", id=i) for i in range(30)]
    some, every = (lab.harden(reader, examples, validation=[], keep_failed=keep) for keep in (False, True))
    fooling = [example for example in every.adversarial if "not" in example.insertion.text.split()]
    assert set(some.adversarial) == set(fooling) and 0 < len(fooling) < len(every.adversarial)


def test_a_vetos_control_learns_the_gold_spans():
    reader, examples = FavouriteWordReader({"Ida": 1.0, "Tom": 2.0}), [marked("[Ida] met Tom.")]
    options = {"validation": [], "counterparts": 0, "epochs": 30, "learning_rate": 0.2}
    run = lab.harden(reader, examples, attack=None, **options)
    assert [r.predict(examples)[0].text for r in (reader, run.reader.retrained())] == ["Tom", "Ida"]


@pytest.mark.parametrize("attacked", [1800, 0.5])
def test_too_little_data_is_named_before_training_starts(attacked):
    with pytest.warns(UserWarning, match="only 6 questions"):
        lab.harden(
            tiny.student(), SAMPLE[:6], attack="copy", attacked=attacked, counterparts=0, validation=[]
        )
