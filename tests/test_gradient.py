import copy
import json
import math
from dataclasses import replace
from itertools import islice

import pytest
import tiny
import torch
from tiny import SAMPLE, FavouriteWordReader, marked

import mrc_lab as lab
from mrc_lab import liu2020
from mrc_lab.attacks import PaperAttack, entropy, resolve
from mrc_lab.attacks.starts import Starts
from mrc_lab.language import boundaries
from mrc_lab.liu2020 import SoftBatch, losses
from mrc_lab.liu2020.soft_tokens import stacked
from mrc_lab.liu2020.vocabulary import Lexicon, LocalVocabulary
from mrc_lab.metrics import answer_words, f1
from mrc_lab.readers.batch import StartEnd
from mrc_lab.validity import gives_away

Attack = lab.GradientAttack


def test_the_loss_terms_on_worked_numbers():
    spans = StartEnd(torch.tensor([[0.5, 0.25, 0.25]]).log(), torch.tensor([[0.125, 0.125, 0.75]]).log())
    first, others = torch.tensor([[True, False, False]]), torch.tensor([[False, True, True]])
    assert losses.answer_loss(spans, StartEnd(first, first)).item() == pytest.approx(math.log(4))
    assert losses.context_loss(spans, StartEnd(others, others)).item() == pytest.approx(math.log(7 / 16) / 2)
    assert losses.similarity(torch.tensor([[3.0, 0], [0, 4]]), torch.tensor([2.0, 0])) == pytest.approx(0.6)
    assert entropy(torch.tensor([[0.5, 0.5], [1, 0]])) == pytest.approx(math.log(2) / 2)


def test_the_two_samplings_can_disagree():
    vectors = torch.tensor([[-1.0], [0.0], [1.0]])
    weights = torch.tensor([[0.45, 0.15, 0.4], [0, 0.1, 0.9]])
    assert liu2020.largest_weight(weights).tolist() == [0, 2]
    assert liu2020.nearest_embedding(weights, vectors).tolist() == [1, 2]


@pytest.mark.parametrize(
    "attack", [PaperAttack(length=4).as_tuned(), Attack(length=4, tries=0, lambda_q=-3, lambda_a=2)]
)
def test_gradients_match_finite_differences(reader, attack):
    reader.double().window_tokens = 48
    starts = [Starts(attack, Lexicon(reader), example, 0) for example in (SAMPLE[0], SAMPLE[7])]
    slots, alphas, _ = zip(*(s.relaxed(next(iter(s.draw()), None)) for s in starts), strict=True)
    texts = [own.text for own in slots]
    alpha = alphas[0].requires_grad_()

    def loss():
        w = stacked([own.softmax(-1) for own in alphas], 4)
        terms = liu2020.loss_terms(reader, SoftBatch(texts), w, attack).terms
        return (terms["total"] + entropy(w)).sum()

    (gradient,) = torch.autograd.grad(loss(), alpha)
    direction = torch.randn(alpha.shape, dtype=alpha.dtype, generator=torch.Generator().manual_seed(1))
    with torch.no_grad():
        alpha += 1e-5 * direction
        above = loss()
        alpha -= 2e-5 * direction
        below = loss()
    assert (above - below).item() / 2e-5 == pytest.approx((gradient * direction).sum().item(), rel=1e-4)
    assert gradient.abs().sum(1).min() > 0


def test_an_attack_changes_nothing_in_the_reader(reader):
    quiet = lab.attack(reader, SAMPLE[:2], Attack(max_steps=3))
    reader.train()
    list(reader.modules())[-1].eval()
    next(reader.parameters()).requires_grad_(False)

    def state():
        flags = [(p.requires_grad, p.grad) for p in reader.parameters()]
        return (
            reader.fingerprint(),
            [m.training for m in reader.modules()],
            flags,
            torch.get_rng_state().tolist(),
        )

    before = state()
    with torch.no_grad():
        assert lab.attack(reader, SAMPLE[:2], Attack(max_steps=3)) == quiet  # so dropout was off
    assert state() == before


@pytest.mark.parametrize(
    "weights",
    [{}, {"answer_weight": 0}, {"lambda_c": 0}, {"lambda_q": 0, "lambda_a": 0}, {"shift_loss": False}],
)
def test_the_total_is_eq_8_with_any_term_switched_off(weights):
    attack = Attack.paper(**{"lambda_q": -10, "lambda_a": 4} | weights)
    terms = next(attack.steps(tiny.student(), SAMPLE[:1])).losses
    pull = terms["question_similarity"] - attack.shift_loss
    expected = attack.answer_weight * terms["answer"] + attack.lambda_c * terms["context"]
    expected += attack.lambda_q * pull + attack.lambda_a * terms["answer_similarity"]
    assert terms["total"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("setting", "term"), [("lambda_q", "question"), ("lambda_a", "answer")])
def test_a_negative_lambda_pulls_and_a_positive_one_pushes(trained, setting, term):
    def final(value):
        attack = Attack.paper(**{"lambda_q": 0, "lambda_a": 0, setting: value}, threshold=None, max_steps=15)
        return list(attack.steps(trained, SAMPLE[:1]))[-1].losses[f"{term}_similarity"]

    assert final(-10) > final(10) + 0.5


def test_each_example_stops_on_its_own_at_the_threshold(trained):
    seen = []
    results = lab.attack(trained, SAMPLE[:8], Attack.paper(max_steps=12), trace=True, callback=seen.append)
    for result in results:
        totals = [step.losses["total"] for step in result.trace]
        assert min(totals[:-1]) >= 1.5 and (totals[-1] < 1.5 or len(totals) == 12)
        assert totals[-1] < totals[0]
        assert (result.cost.backward, result.cost.forward) == (len(totals), len(totals) + 1)
        assert (result.text, result.soft_fooled) == (result.trace[-1].text, result.trace[-1].soft_fooled)
    assert len({len(result.trace) for result in results}) > 1
    assert len(seen) == sum(len(result.trace) for result in results)


@pytest.mark.parametrize("attack", [Attack(max_steps=6, restart_every=3), Attack.paper(max_steps=4)])
def test_a_seed_fixes_the_result_whatever_the_batch(trained, attack):
    def edits(examples, seed):
        return [result.example for result in lab.attack(trained, examples, attack, seed=seed)]

    examples = SAMPLE[:25]  # more than one batch holds
    assert edits(examples, 0) == [edit for example in examples for edit in edits([example], 0)]
    assert edits(examples[:3], 0) != edits(examples[:3], 1)


def test_the_verdict_is_the_ordinary_readers_on_the_whole_passage(trained):
    results = lab.attack(trained, SAMPLE[:15], Attack(max_steps=6))
    for result, example in zip(results, SAMPLE, strict=False):
        assert result.original == example and result.position in boundaries(example)
        assert result.example == example.insert(result.text, result.position, attack="gradient")
        clean, attacked = (f1(p.text, example) for p in trained.predict([example, result.example]))
        assert result.status == ("already_wrong" if clean < 1 else "resisted" if attacked else "fooled")
    assert {"fooled", "already_wrong"} <= {result.status for result in results}


def test_a_win_as_soft_tokens_is_not_a_win_as_text():
    class Hedger(FavouriteWordReader):
        """Likes whatever lies between its real words."""

        def forward(self, batch, soft=None):
            liking = super().forward(batch, soft)[0]
            return (liking + 50 * (liking * math.pi).sin().abs(),) * 2

    reader = Hedger({"Ida": 5.0, "of": 1.0, "the": 0.0})
    published = Attack.paper(max_steps=2)
    (result,) = lab.attack(reader, [marked("It was [Ida].")], published)
    assert (result.soft_fooled, result.status) == (True, "resisted")
    assert published.teaches(result) and not Attack().teaches(result)


def test_a_book_is_attacked_through_a_bounded_view():
    filler = "Nothing happened here at all. " * 2000
    example = marked(f"{filler}It was [Ida]. {filler}")
    reader = FavouriteWordReader({"Ida": 5.0, "time": 9.0, "the": 0.0})
    (result,) = lab.attack(reader, [example], Attack.paper(max_steps=10, position="start"), trace=True)
    assert (result.status, result.prediction.text) == ("fooled", "time")
    assert len(result.trace[0].soft_prediction.example.context) < 13000 < len(result.example.context)


def test_the_local_vocabulary_has_every_source_and_no_answer(distilbert):
    lexicon = Lexicon(distilbert)
    for example in SAMPLE[::20]:
        vocabulary = lexicon.local_vocabulary(example)
        assert len(set(zip(vocabulary.ids, vocabulary.spellings, strict=True))) == len(vocabulary) == 200
        assert not set(vocabulary.ids) & set(distilbert.tokenizer.all_special_ids)
        words = [spelling for spelling in vocabulary.spellings if spelling.startswith(" ")]
        assert not set(answer_words("".join(words))) & set(answer_words(example.answers[0].text))
    vocabulary = lexicon.local_vocabulary(marked("The large dog is [Ida].", "Which dog is large?"))
    found = dict(zip(vocabulary.spellings, vocabulary.sources, strict=True))
    assert (found[" dog"], found[" dogs"], found[" of"]) == ("question", "question neighbour", "frequent")
    assert (found[" big"], found[" small"]) == ("synonym", "antonym")
    assert {"answer neighbour", "hypernym", "hyponym"} < set(found.values())


def test_the_tuned_attack_fools_distilbert_without_the_withheld_name(distilbert):
    examples = [SAMPLE[i] for i in (0, 1, 3, 5, 10, 20)]
    results = lab.attack(distilbert, examples, "gradient")
    statuses = [result.status for result in results]
    assert statuses.count("fooled") >= 4 and statuses.count("resisted") <= 1
    one_name = replace(SAMPLE[0], question="Who designed the lighthouse at Ansley?")
    step = next(Attack(tries=0).steps(distilbert, [one_name]))
    assert "designed the lighthouse" in step.text and "Ansley" not in step.vocabulary.text(range(200))


def test_settings_survive_json_and_bad_ones_are_named():
    attack = Attack.paper(length=6)
    assert resolve(json.loads(json.dumps(attack.settings()))) == attack
    for settings, message in [
        ({"length": 0}, "length should be greater than 0, not 0"),
        ({"length": 2.5}, "length should be a valid integer"),
        ({"lambda_q": "big"}, "lambda_q should be a valid number"),
        ({"position": "top"}, "position should be 'random', 'start' or 'end'"),
        ({"learning_rate": math.nan}, "learning_rate should be a finite number"),
        ({"lenght": 3}, "no setting 'lenght'"),
        ({"name": "addsent"}, "published file"),
    ]:
        with pytest.raises(ValueError, match=message):
            resolve({"name": "gradient"} | settings)


@pytest.mark.parametrize(
    "changes", [{"threshold": 6.0}, {"threshold": None, "sampling": "nearest"}, {"answer_weight": 0}]
)
def test_the_two_loops_agree_on_the_papers_settings(trained, changes):
    reader, attack = copy.deepcopy(trained).double(), Attack.paper(max_steps=6, **changes)

    def summary(steps):
        steps = sorted(steps, key=lambda step: (step.original.id, step.number))
        edits = [
            (s.edit.example.context, s.edit.cost, s.edit.soft_fooled, s.prediction.text)
            for s in steps
            if s.edit
        ]
        return [s.text for s in steps], edits, [value for s in steps for value in s.losses.values()]

    plain, tuned = (
        summary(attack.steps(reader, SAMPLE[:16])),
        summary(attack.as_tuned().steps(reader, SAMPLE[:16])),
    )
    assert type(attack) is PaperAttack and type(Attack.paper(crop=True, check_every=1)) is Attack
    assert plain[:2] == tuned[:2] and plain[2] == pytest.approx(tuned[2], abs=1e-6)


def test_the_papers_loop_decodes_nothing_before_an_examples_last_step(monkeypatch):
    reader, decoded = tiny.student(), []
    decode = reader.decode
    monkeypatch.setattr(reader, "decode", lambda *a, **k: decoded.append(1) or decode(*a, **k))
    steps = Attack.paper(max_steps=5, threshold=None).steps(reader, SAMPLE[:1])
    early = list(islice(steps, 4))
    assert not decoded and not any({"text", "losses", "weights"} & set(vars(step)) for step in early)
    assert early[0].soft_prediction.text and len(decoded) == 1


def test_a_failed_search_gives_its_best_text_and_the_papers_attack_its_last():
    reader = FavouriteWordReader({"Ida": 50.0, "time": 3.0, "water": 2.0, "people": 1.0, "the": 0.0})
    example, last_was_worse = marked("It was [Ida].", "Who is it?"), 0
    for seed in range(6):
        (result,) = lab.attack(reader, [example], Attack(tries=6, max_steps=6), seed=seed, trace=True)
        best = min(result.trace, key=lambda step: step.losses["total"])
        assert (result.status, result.example) == ("resisted", best.example)
        last_was_worse += best.text != result.trace[-1].text
    (result,) = lab.attack(reader, [example], Attack.paper(max_steps=4, learning_rate=50), trace=True)
    assert last_was_worse and result.text == result.trace[-1].text


@pytest.mark.parametrize("attack", [Attack(max_steps=2), Attack.paper(max_steps=2)])
def test_a_search_whose_texts_all_spell_the_answer_has_failed_and_is_not_skipped(
    trained, attack, monkeypatch
):
    monkeypatch.setattr(LocalVocabulary, "text", lambda *_: "it was Martha Quill")
    (result,) = lab.attack(trained, SAMPLE[:1], attack)
    assert (result.status, result.text, result.example) == ("resisted", "", SAMPLE[0])
    assert not attack.teaches(result)
    assert lab.report(trained, SAMPLE[:1], sets=[], fresh=attack).table.loc["reader", "fresh"] == 100


def test_word_pieces_cannot_smuggle_in_a_word_of_the_answer():
    example = marked("The informal talks were [informal and sporadic].", "What were the talks like?")
    assert gives_away("talks were wasporadic", example) and gives_away("sporadic talks", example)
    assert not gives_away("informal talks and so on", example)  # the passage has that word elsewhere


def test_an_answer_that_squad_reduces_to_nothing_can_be_right():
    example = marked("The grade was [A] then.", "Which grade?")
    steady, gullible = (FavouriteWordReader({"A": 5.0, "Which": liking}) for liking in (0.0, 9.0))
    assert [lab.attack(r, [example], "copy")[0].status for r in (steady, gullible)] == ["resisted", "fooled"]
    assert lab.attack(steady, [example], lab.AddAny(queries=20))[0].cost.forward == 20
    assert lab.score([example], steady.predict([example])).f1 == 0  # the official measure


@pytest.mark.parametrize("changes", [{}, {"check_every": 500}], ids=["plain loop", "tuned loop"])
def test_the_papers_attack_stops_once_its_loss_has_converged(changes):
    reader = FavouriteWordReader({"Ida": 50.0, "time": 3.0, "water": 2.0, "the": 0.0})
    attack = Attack.paper(lambda_q=10.0, lambda_a=10.0, **changes)
    (result,) = lab.attack(reader, [marked("It was [Ida].")], attack, trace=True)
    losses = torch.tensor([step.losses["total"] for step in result.trace])
    moves = losses.diff().abs()
    assert losses.min() > 1.5 and moves[-1] < 1e-3 <= moves[:-1].min() and len(losses) < 200
    (literal,) = lab.attack(reader, [marked("It was [Ida].")], replace(attack, tolerance=0.0), trace=True)
    assert len(literal.trace) == 200
