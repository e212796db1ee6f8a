"""The default defence: the veto, its loss, its budget, its texts and the shipped adapter."""

import math
import random
from collections import Counter
from dataclasses import asdict, replace

import pytest
import tiny
import torch
import transformers
from estimates import recorded
from tiny import SAMPLE, FavouriteWordReader, marked

import mrc_lab as lab
from mrc_lab._runtime import storage
from mrc_lab.attacks import MixedAttack, resolve
from mrc_lab.language import answer_sentence, sentence_starts, shortened
from mrc_lab.metrics import contains_answer
from mrc_lab.readers import HARDENED, adapter
from mrc_lab.readers.veto import veto
from mrc_lab.training import budget
from mrc_lab.training.distillation import veto_loss

SMALL = {"attack": MixedAttack(rules=0), "attacked": 8, "clean": 4}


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
    points = zip(budget.MARGINS, changed, lost, strict=True)
    return [{"margin": m, "clean_n": n, "clean_changed": c, "clean_change": -f1} for m, c, f1 in points]


@pytest.mark.parametrize(
    ("n", "changed", "lost", "margin"),
    [
        (400, [0] * 9, [0] * 9, 0.5),
        (400, [3] * 8 + [0], [0.75, 0.75, 0.5] + [0] * 6, 1.5),  # by F1
        (400, [9, 6, 5, 4, 3, 0, 0, 0, 0], [0] * 9, 3.0),  # by the changed answers, which F1 does not show
        (400, [0, 0, 0, 9, 0, 0, 0, 0, 0], [0] * 9, 3.0),  # luck at a stronger setting does not count
        (400, [9] * 8 + [0], [0] * 9, None),
        (199, [0] * 9, [0] * 9, 3.0),  # too few to measure
        (50, [5] * 5 + [1, 0, 0, 0], [10] * 5 + [2, 0, 0, 0], 4.0),  # and still enough to see harm
    ],
)
def test_the_strongest_margin_within_the_budget(n, changed, lost, margin):
    assert budget.choose(curve(n, changed, lost), 0.5)["margin"] == margin


def test_the_measured_cost_and_gain_are_the_readers_own():
    reader = with_likings({"Ida": 2.0, "Tom": 1.9, "Zed": 2.5}, {"Ida": 0.0, "Tom": 2.0, "Zed": -9.0})
    clean = [marked("[Ida] Tom" if i < 2 else "[Tom] x", id=i) for i in range(200)]
    row = budget.calibrate(reader, clean, [e.insert("Zed") for e in clean[2:12]], 0.5, progress=False)
    # Ida's probability falls from 0.525 to 0.119, by 1.48 in its log, so margins under that lose two answers.
    assert [point["clean_changed"] for point in row["curve"]] == [2, 2] + [0] * 7
    assert (row["margin"], row["clean_change"], row["attacked_change"]) == (1.5, 0, 100)
    assert row["curve"][0]["clean_change"] == -1 and "Gain: +100.0 F1" in budget.describe(row)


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
    assert recipe == lab.Recipe.plain() and resolve(stored["attack"]) == recipe.default_attack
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
