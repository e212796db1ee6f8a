"""The attacks side by side: how often each fools a reader, and at what cost. Run nothing beside it."""

import multiprocessing
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import torch

from mrc_lab import records
from mrc_lab._runtime.meter import measured
from mrc_lab.analysis.similarity import similarities
from mrc_lab.attacks import Attack, AttackResult, Edit, answered_correctly, attack
from mrc_lab.attacks.controls import CopyQuestion
from mrc_lab.attacks.fairness import is_fair
from mrc_lab.attacks.fluency import filter_threshold, surprise
from mrc_lab.attacks.gradient import GradientAttack
from mrc_lab.attacks.rules.answers import answer_type, is_valid_fake
from mrc_lab.attacks.rules.attacks import AddSentMod, answer_pools
from mrc_lab.attacks.rules.parsing import parse
from mrc_lab.attacks.rules.variants import variants
from mrc_lab.attacks.rules.words import FAKE_ANSWERS
from mrc_lab.attacks.search import AddAny
from mrc_lab.attacks.sentence import SentenceAttack
from mrc_lab.attacks.swaps import SwapSearch
from mrc_lab.attacks.tuned import Search
from mrc_lab.attacks.vocabulary import Lexicon
from mrc_lab.data import save_examples, subsample
from mrc_lab.examples import Example, random_for
from mrc_lab.intervals import rate_interval
from mrc_lab.language import boundaries, common_words, spacy_model
from mrc_lab.metrics import is_fooled
from mrc_lab.readers import DEFAULT_READER, Reader

from .model_time import time_inside
from .setup import Setup

SIGNS = (-10.0, 10.0)
QUESTIONS_AT_SCALE = {"sample": 0.02, "laptop": 1, "paper": 5}  # times an entry's own number


@dataclass(frozen=True)
class RuleTries(Attack):
    """Baselines: up to `tries` rule-made lookalikes or `denials`, first at the start and then anywhere."""

    name: ClassVar[str] = "rule-tries"

    tries: int = 8
    denials: bool = False

    def edits(
        self, reader: Reader, examples: Sequence[Example], *, seed: int, on_step: Any = None
    ) -> Iterator[Edit]:
        parsed = {own.example.id: own for own in parse(examples) if own}
        edits = {example.id: Edit(example, None) for example in examples}
        for number in range(self.tries):
            tried = []
            for own in parsed.values():
                rng = random_for(own.example, seed + number)
                texts = (s.text for s in variants(own, rng) if s.denies == self.denials)
                position = rng.choice(boundaries(own.example)) if number else 0
                tried += [own.example.insert(text, position, attack=self.name) for text in islice(texts, 1)]
            for answer in reader.predict(tried):
                earlier = edits[key := answer.example.question_id]
                earlier.cost.add(len(reader.encode(answer.example)))
                edits[key] = Edit(earlier.original, answer.example, earlier.cost, answer)
                if is_fooled(answer):
                    del parsed[key]
        yield from edits.values()


@dataclass(frozen=True)
class Entry:
    method: Attack
    questions: int = 200  # a smaller entry's are the first of a larger one's
    model: str = DEFAULT_READER
    data: str = "squad-dev"
    is_steered: bool = False  # to a chosen answer: another question's, of the same type


BENCHMARK = {
    "sentence": Entry(SentenceAttack()),
    "chance": Entry(SentenceAttack(gradients=False)),
    "denial": Entry(RuleTries(1, denials=True)),
    "rules": Entry(RuleTries(8)),
    "addsentmod": Entry(AddSentMod()),
    "tuned": Entry(GradientAttack()),
    "paper": Entry(GradientAttack.paper(), 40),
    "roberta": Entry(SentenceAttack(), model="deepset/roberta-base-squad2"),
    "chosen": Entry(SentenceAttack(), 100, is_steered=True),
    "gcg": Entry(SwapSearch()),
    "addany": Entry(AddAny(queries=600), 40),
    "copy": Entry(CopyQuestion()),
    "diverse": Entry(GradientAttack(lambda_q=SIGNS, lambda_a=SIGNS)),
    **{f"tuned-{count}": Entry(GradientAttack(), count) for count in (50, 500)},
}
# The quick mode, on training questions: each search, and what its main choices are worth.
TUNING = {
    name: Entry(method, 100, data="squad-train")
    for name, method in {
        "tuned": GradientAttack(),
        "adam": GradientAttack(optimizer="adam"),
        "no-tries": GradientAttack(tries=0),
        "no-withholding": GradientAttack(withhold=0),
        "gcg": SwapSearch(),
        "gcg-shuffled": SwapSearch(shuffle=True, compound=False),
    }.items()
}


@cache
def correct_questions(model: str, examples: tuple[Example, ...], count: int, setup: Setup) -> list[Example]:
    return answered_correctly(setup.reader(model), examples, count, seed=setup.seed)


@cache
def threshold(examples: tuple[Example, ...], seed: int) -> float:
    return filter_threshold(subsample(examples, 200, seed=seed))


def run_entry(entry: Entry, name: str, setup: Setup) -> dict[str, Any]:
    """In a new process, so that no entry inherits another's memory or look-ups."""
    count, data = max(round(entry.questions * QUESTIONS_AT_SCALE[setup.scale]), 1), setup.examples(entry.data)
    choice = Setup(seed=setup.seed, device=setup.device, precision=setup.precision)
    if not (questions := correct_questions(entry.model, tuple(data), count, choice)):
        raise ValueError(f"{entry.model} answers no question correctly, so there is nothing to attack.")
    answers = chosen_answers(questions, subsample(data, 1000), setup.seed) if entry.is_steered else None
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        job = pool.submit(timed, entry, name, questions, answers, setup, torch.get_num_threads())
        record, wins = job.result()
    limit = record["summary"]["filter_threshold"] = threshold(tuple(data), setup.seed)
    for key, value in zip(wins, surprise(list(wins.values())), strict=True):
        record["questions"][key] |= {"surprise": round(value, 2), "passes_filter": value <= limit}
    return record


def chosen_answers(questions: list[Example], others: list[Example], seed: int) -> list[str]:
    pools, answers = answer_pools(parse(others)), []
    for example, parsed in zip(questions, parse(questions), strict=True):
        kind = answer_type(parsed) if parsed else "thing"
        pool = [*random_for(example, seed).sample(own := pools.get(kind, []), len(own)), *FAKE_ANSWERS[kind]]
        usable = (
            a for a in pool if a not in example.context and is_valid_fake(a, example) and is_fair(a, example)
        )
        answers.append(next(usable, FAKE_ANSWERS["thing"][0]))
    return answers


def timed(
    entry: Entry, name: str, questions: list[Example], answers: list[str] | None, setup: Setup, threads: int
) -> tuple[dict[str, Any], dict[str, str]]:
    """The record, and the texts that won."""
    torch.set_num_threads(threads)
    reader, method = setup.reader(entry.model), entry.method
    with tempfile.TemporaryDirectory() as empty:
        os.environ["MRC_LAB_CACHE"] = empty
        # What a program does once, whatever it goes on to attack, is not timed.
        common_words(), spacy_model(), reader.embedding_table(), reader.predict(questions[:1])
        if isinstance(method, SentenceAttack) and method.language_model:
            surprise(["Ready."], method.language_model, device=reader.device, precision=reader.precision)
        with measured() as cost, time_inside(reader) as inside:
            results = attack(
                reader, questions, method, answer=answers, seed=setup.seed, progress=setup.progress
            )
        rows = {result.original.id: result.outcome() for result in results}
        for question_id, figures in steering(method, reader, results, setup.seed).items():
            rows[question_id] |= figures
    if setup.keep:
        save_examples([r.example for r in results], Path(setup.keep, f"{name}.json"), overwrite=True)
    if reader.device.type == "cuda":
        cost["peak_gpu_gb"] = round(torch.cuda.max_memory_allocated(reader.device) / 1e9, 2)

    wins = {result.original.id: result.text for result in results if result.status == "fooled"}
    n = sum(result.status != "already_wrong" for result in results)
    summary = {
        "n": n,
        "fooled": len(wins),
        "fooled_interval": rate_interval(len(wins), n),
        "fooled_a_second": len(wins) / cost["seconds"],
        **cost,
        "share_in_model": round(inside["seconds"] / cost["seconds"], 3),
        **{key: sum(row[key] for row in rows.values()) for key in ("forward", "backward", "tokens")},
    }
    made = {"model": entry.model, "data": entry.data, "attack": method.settings()}
    made |= records.provenance(reader, questions, seed=setup.seed)
    return made | {"summary": summary, "questions": rows}, wins


def steering(method: Attack, reader: Reader, results: Sequence[AttackResult], seed: int) -> dict[str, Any]:
    """Where the attack draws its λs: each question's, and the similarities of its sampled text."""
    if not (isinstance(method, GradientAttack) and isinstance(method.lambda_q, tuple)):
        return {}
    found, lexicon, rows = similarities(reader, [r.example for r in results]).round(4), Lexicon(reader), {}
    for result in results:
        if result.text:
            drawn = Search(method, lexicon, result.original, seed).target
            lambdas = {"lambda_q": drawn.lambda_q, "lambda_a": drawn.lambda_a}
            rows[result.original.id] = lambdas | found.loc[result.example.id].to_dict()
    return rows
