"""The attacks side by side: how often each fools a reader, and at what cost. Run nothing beside it."""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

from mrc_lab import records
from mrc_lab._runtime.meter import measured
from mrc_lab.attacks import Attack, answered_correctly, attack
from mrc_lab.attacks.gradient import GradientAttack
from mrc_lab.attacks.queries import QueryAttack
from mrc_lab.attacks.rules.answers import answer_type, is_valid_fake
from mrc_lab.attacks.rules.attacks import AddSentMod, answer_pools
from mrc_lab.attacks.rules.one_sentence import Denial
from mrc_lab.attacks.rules.parsing import parse
from mrc_lab.attacks.rules.words import FAKE_ANSWERS
from mrc_lab.attacks.sentence import SentenceAttack
from mrc_lab.data import save_examples, subsample
from mrc_lab.defences.perplexity_filter import filter_threshold
from mrc_lab.examples import Example, random_for
from mrc_lab.intervals import rate_interval
from mrc_lab.language import common_words, spacy_model
from mrc_lab.perplexity import surprise
from mrc_lab.readers import DEFAULT_READER
from mrc_lab.validity import is_valid

from .model_time import time_inside
from .setup import Part, Setup

DATA = "squad-dev"
QUESTIONS_AT_SCALE = {"sample": 0.02, "laptop": 1, "paper": 5}  # times an entry's own number


@dataclass(frozen=True)
class Entry:
    method: Attack
    questions: int = 200  # a smaller entry's are the first of a larger one's
    is_steered: bool = False  # to a chosen answer: another question's, of the same type


BENCHMARK = {
    "sentence": Entry(SentenceAttack()),
    "chance": Entry(SentenceAttack(gradients=False)),
    "chosen": Entry(SentenceAttack(), 50, is_steered=True),
    "tuned": Entry(GradientAttack(), 100),
    "paper": Entry(GradientAttack.paper(), 120),  # enough for well over 25 successes
    "queries": Entry(QueryAttack()),
    "denial": Entry(Denial()),
    "addsentmod": Entry(AddSentMod()),
}


@cache
def correct_questions(examples: tuple[Example, ...], count: int, setup: Setup) -> list[Example]:
    return answered_correctly(setup.reader(DEFAULT_READER), examples, count, seed=setup.seed)


@cache
def threshold(examples: tuple[Example, ...], seed: int) -> float:
    return filter_threshold(subsample(examples, 200, seed=seed))


def question_count(entry: Entry, setup: Setup) -> int:
    return max(round(entry.questions * QUESTIONS_AT_SCALE[setup.scale]), 1)


def declare(entry: Entry, setup: Setup) -> dict[str, Any]:
    return {
        "model": DEFAULT_READER,
        "data": DATA,
        "attack": entry.method.settings(),
        "is_steered": entry.is_steered,
        "sizes": {"questions": question_count(entry, setup)},
    }


def run_entry(entry: Entry, name: str, setup: Setup) -> dict[str, Any]:
    """In a new process, so that no entry inherits another's memory or look-ups."""
    data = setup.examples(DATA)
    choice = Setup(seed=setup.seed, device=setup.device, precision=setup.precision)
    questions = correct_questions(tuple(data), question_count(entry, setup), choice)
    if not questions:
        raise ValueError(f"{DEFAULT_READER} answers no question correctly, so there is nothing to attack.")
    answers = chosen_answers(questions, subsample(data, 1000), setup.seed) if entry.is_steered else None
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        job = pool.submit(timed, entry, name, questions, answers, setup, torch.get_num_threads())
        record, wins = job.result()
    limit = record["summary"]["filter_threshold"] = threshold(tuple(data), setup.seed)
    for key, value in zip(wins, surprise(list(wins.values())), strict=True):
        record["questions"][key] |= {"surprise": round(value, 2), "passes_filter": value <= limit}
    return record


def chosen_answers(questions: list[Example], others: list[Example], seed: int) -> list[str]:
    pools = answer_pools(parse(others))
    answers = []
    for example, parsed in zip(questions, parse(questions), strict=True):
        kind = answer_type(parsed) if parsed else "thing"
        same_type = pools.get(kind, [])
        pool = [*random_for(example, seed).sample(same_type, len(same_type)), *FAKE_ANSWERS[kind]]
        usable = (
            a for a in pool if a not in example.context and is_valid_fake(a, example) and is_valid(a, example)
        )
        answers.append(next(usable, FAKE_ANSWERS["thing"][0]))
    return answers


def timed(
    entry: Entry, name: str, questions: list[Example], answers: list[str] | None, setup: Setup, threads: int
) -> tuple[dict[str, Any], dict[str, str]]:
    """The record, and the texts that won."""
    torch.set_num_threads(threads)
    reader = setup.reader(DEFAULT_READER)
    method = entry.method
    with tempfile.TemporaryDirectory() as empty:
        os.environ["MRC_LAB_CACHE"] = empty
        # What a program does once, whatever it goes on to attack, is not timed.
        common_words()
        spacy_model()
        reader.embedding_table()
        reader.predict(questions[:1])
        if isinstance(method, SentenceAttack | QueryAttack) and method.language_model:
            surprise(["Ready."], method.language_model, device=reader.device, precision=reader.precision)
        with measured() as cost, time_inside(reader) as inside:
            results = attack(
                reader, questions, method, answer=answers, seed=setup.seed, progress=setup.progress
            )
        rows = {result.original.id: result.outcome() for result in results}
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
    record = records.provenance(reader, questions, seed=setup.seed)
    return record | {"summary": summary, "questions": rows}, wins


PARTS = {
    name: Part(partial(run_entry, entry, name), partial(declare, entry)) for name, entry in BENCHMARK.items()
}
