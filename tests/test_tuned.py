"""The tuned attack's first texts and updates, the swap search, and the benchmark of both."""

import json
import random
import re
import time
from dataclasses import replace
from itertools import islice

import pytest
import tiny
import torch
from tiny import SAMPLE, FavouriteWordReader, marked

import mrc_lab as lab
from experiments.__main__ import main
from experiments.runs.model_time import time_inside
from mrc_lab.attacks.altered_question import AlteredQuestion
from mrc_lab.attacks.initialisation import from_question
from mrc_lab.attacks.starts import Starts
from mrc_lab.attacks.swaps import SwapSearch
from mrc_lab.attacks.tuned import mirror_step
from mrc_lab.data import sample_split
from mrc_lab.liu2020.vocabulary import Lexicon
from mrc_lab.metrics import contains_answer
from mrc_lab.readers import DEFAULT_READER

Attack = lab.GradientAttack
STUBBORN = {"Ida": 50.0, "time": 3.0, "water": 2.0, "people": 1.0, "the": 0.0}


@pytest.fixture(scope="module")
def lexicon(distilbert):
    return Lexicon(distilbert)


@pytest.mark.parametrize(
    ("question", "withheld"),
    [
        ("Who sold the rights of the Premier League?", ["Premier", "League"]),
        ("Who won the race in 1999?", ["1999"]),
        ("Which Italian city did Byron visit?", ["Byron"]),
        ("What is the name of the lighthouse?", ["lighthouse"]),
        ("Who repaired the bridge?", ["bridge"]),
        ("Who is it?", []),
    ],
)
def test_what_is_withheld_is_what_the_question_is_about(lexicon, question, withheld):
    example = marked("It was [Ida Moss].", question)
    for seed in range(3):
        alteration = AlteredQuestion(lexicon, example, 1, random.Random(seed))
        assert alteration.withheld == withheld
        for draft in islice(from_question(alteration, 10), 8):
            assert not set(withheld) & set(draft.text.split()) and not contains_answer(draft.text, example)
            assert len(draft.fixed) == bool(withheld) and set(draft.fixed) <= set(draft.tokens)


def test_a_stand_in_means_something_else(lexicon):
    def texts(question):
        alteration = AlteredQuestion(lexicon, marked("It was [Ida].", question), 1, random.Random(0))
        return " ".join(draft.text for draft in islice(from_question(alteration, 10), 40)).split()

    assert "rich" in texts("Who is poor?")
    assert not {"French", "Paris"} & set(texts("Who rules France?"))
    assert not {"automobile", "cars", "vehicle"} & set(texts("Who has the car?"))


def test_descent_never_moves_the_stand_in(trained):
    attack = Attack(tries=0, max_steps=8, check_every=0, crop=False, learning_rate=5)
    for example in SAMPLE[:4]:
        starts = Starts(attack, Lexicon(trained), example, 0)
        fixed = ~starts.relaxed(starts.draw()[0]).is_free[:, 0]
        choices = torch.stack([step.weights.argmax(-1) for step in attack.steps(trained, [example])])
        assert fixed.any() and (choices == choices[0])[:, fixed].all() and (choices != choices[0]).any()


def test_a_teaching_text_is_a_sentence_to_the_last_step(distilbert):
    attack = Attack.teaching(answer_starts=0, tries=1, max_steps=3, check_every=0, crop=False)
    steps = list(attack.steps(distilbert, [marked("It was [Ida].", "Who repaired the bridge in London?")]))
    assert len({len(step.weights) for step in steps}) == 1 and len(steps[0].weights) < 12
    assert all(step.text.endswith(".") and "London" not in step.text for step in steps)
    assert steps[0].text[0].isupper()


def test_a_text_from_the_answer_sentence_never_asserts_an_answer(distilbert):
    example = marked("It rained. The boat, they say, was sold by [Ida Moss] in May.", "Who sold the boat?")
    attack = Attack.teaching(
        answer_starts=1, tries=1, max_steps=3, check_every=0, crop=False, learning_rate=9
    )
    texts = {step.text for seed in range(4) for step in attack.steps(distilbert, [example], seed=seed)}
    assert all(re.fullmatch(r"The boat, they say, was sold by( not.+)? in May\.", text) for text in texts)
    assert len(texts) > 2 and "The boat, they say, was sold by in May." in texts


def test_the_mirror_step_on_worked_numbers():
    gradient = torch.tensor([[1.0, 3.0], [10.0, 4.0]])  # spreads of 1 and 3, so 2 on average
    torch.testing.assert_close(mirror_step(gradient), torch.tensor([[0.5, -0.5], [-1.5, 1.5]]))


def test_tries_cost_no_backward_pass_and_descent_starts_from_the_best():
    attack = Attack(tries=4, restart_every=2, max_steps=9)
    example = marked("It was [Ida].", "Who is it?")
    (result,) = lab.attack(FavouriteWordReader(STUBBORN), [example], attack, trace=True)
    assert [step.is_text for step in result.trace] == [True] * 4 + [False] * 2 + [True] * 3
    assert (result.status, result.cost.backward, result.cost.forward) == ("resisted", 2, 9 + 2)
    best = min(result.trace[:4], key=lambda step: step.losses["total"])
    assert result.trace[4].text.startswith(best.text)


@pytest.mark.parametrize(("setting", "term"), [("lambda_q", "question"), ("lambda_a", "answer")])
def test_the_lambdas_steer_a_text_that_wins_at_once(distilbert, setting, term):
    def first(value):
        steps = Attack(max_steps=1, **{setting: value}).steps(distilbert, SAMPLE[:40:5])
        return torch.tensor([step.losses[f"{term}_similarity"] for step in steps])

    assert (first(-10) > first(10)).all()


@pytest.mark.parametrize("settings", [{}, {"shuffle": True, "compound": False}])
def test_a_swap_search_reads_real_text_and_keeps_only_what_helps(trained, settings):
    search = SwapSearch(
        tries=0, swaps=3, restart_every=None, max_steps=17, check_every=0, crop=False, **settings
    )
    steps = list(search.steps(trained, SAMPLE[:1]))
    assert all(step.is_text for step in steps) and steps[-1].edit.cost.backward == 5
    losses = [step.losses["total"] for step in steps]
    for first in range(0, 16, 4):  # a gradient, then three swaps
        assert losses[first + 4] == pytest.approx(min(losses[first : first + 4]), abs=1e-4)
        held, swapped = (step.weights.argmax(-1) for step in steps[first : first + 2])
        assert (held != swapped).sum() == 1
    assert losses[-1] < losses[0]


def test_the_gradient_ranks_the_swaps():
    reader = FavouriteWordReader({"Ida": 5.0, "time": 9.0, "water": 2.0, "people": 1.0, "the": 0.0})
    search = SwapSearch(start="random", withhold=0, length=1)
    for seed in range(4):
        (result,) = lab.attack(reader, [marked("It was [Ida].")], search, seed=seed, trace=True)
        assert (result.status, result.text) == ("fooled", "time") and len(result.trace) <= 2


def test_both_searches_begin_alike(trained):
    tuned, swaps = (
        lab.attack(trained, SAMPLE[:6], kind(max_steps=4), trace=True) for kind in (Attack, SwapSearch)
    )
    assert [[s.text for s in r.trace] for r in tuned] == [[s.text for s in r.trace] for r in swaps]


@pytest.mark.parametrize("name", ["gradient", "gradient-teaching", "gcg"])
@pytest.mark.filterwarnings("ignore:The reader finds no tokens")
def test_odd_questions_are_attacked_all_the_same(reader, name):
    odd = ["Why?", "1999?", "Ida Moss", "谁?", "\u200b", "What is the " + "very long " * 12 + "name?"]
    examples = [replace(SAMPLE[0], id=i, question=question) for i, question in enumerate(odd)]
    results = lab.attack(reader, examples, {"name": name, "tries": 2, "max_steps": 5, "length": 3})
    assert all(not contains_answer(r.text, r.original) for r in results)
    assert sum(bool(result.text) for result in results) >= 4


def test_time_inside_the_model_counts_both_directions_and_nothing_else(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    def tick(seconds):
        clock[0] += seconds

    class Slow(tiny.StudentReader):
        def forward(self, batch, soft=None):
            tick(1)
            if soft is not None:
                (soft := soft * 1).register_hook(lambda _: tick(10))
            return super().forward(batch, soft)

    reader = Slow(tiny.WORDS)
    with time_inside(reader) as inside:
        lab.attack(
            reader, SAMPLE[:1], Attack.paper(max_steps=2, threshold=None), callback=lambda _: tick(100)
        )
    assert inside["seconds"] == 2 * (1 + 10) + 2  # two steps, the final check and the clean reading


def test_the_benchmark_records_what_the_attack_did(tmp_path, monkeypatch, capsys):
    known = sample_split()[1][:10]
    reader = lab.train(tiny.bert(), known, validation=[], epochs=40, learning_rate=3e-3).reader
    reader.save(tmp_path / "data" / "models" / DEFAULT_READER)
    monkeypatch.setenv("MRC_LAB_DATA", str(tmp_path / "data"))
    line = "benchmark --scale sample --only tuned --json --quiet"
    assert main([*line.split(), "--out", str(tmp_path), "--keep", str(tmp_path)]) == 0
    summary = json.loads(capsys.readouterr().out)["tuned"]
    rows = json.loads((tmp_path / "benchmark-tuned.json").read_text())["questions"]
    kept = lab.load_examples(tmp_path / "tuned.json")
    assert summary["n"] == len(rows) > 0 and 0 < summary["share_in_model"] < 1
    assert summary["fooled"] == sum(lab.score([p.example], [p]).f1 == 0 for p in reader.predict(kept))
