"""The attacks side by side: how often each fools a reader, and at what cost. Run nothing beside it."""

import multiprocessing
import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from .. import records
from .._runtime.meter import measured, time_inside
from ..analysis.similarity import similarities
from ..attacks import Attack, AttackResult, answered_correctly, attack
from ..attacks.controls import CopyQuestion
from ..attacks.gradient import GradientAttack
from ..attacks.search import AddAny
from ..attacks.swaps import SwapSearch
from ..attacks.tuned import Search
from ..attacks.vocabulary import Lexicon
from ..data import save_examples
from ..examples import Example
from ..intervals import rate_interval
from ..language import common_words, wordnet
from ..readers import DEFAULT_READER, Reader, load_reader
from .setup import Setup

SIGNS = (-10.0, 10.0)
QUESTIONS_AT_SCALE = {"sample": 0.02, "laptop": 1, "paper": 5}  # times an entry's own number


@dataclass(frozen=True)
class Entry:
    method: Attack
    questions: int = 200  # a smaller entry's are the first of a larger one's
    model: str = DEFAULT_READER
    data: str = "squad-dev"


BENCHMARK = {
    "tuned": Entry(GradientAttack()),
    "gcg": Entry(SwapSearch()),
    "paper": Entry(GradientAttack.paper(), 40),
    "addany": Entry(AddAny(queries=600), 40),
    "copy": Entry(CopyQuestion()),
    "diverse": Entry(GradientAttack(lambda_q=SIGNS, lambda_a=SIGNS)),
    "tuned-50": Entry(GradientAttack(), 50),
    "tuned-500": Entry(GradientAttack(), 500),
    "roberta": Entry(GradientAttack(), model="deepset/roberta-base-squad2"),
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
    """Chosen in float32, so that the choice hardly depends on the batch or the hardware."""
    reader = load_reader(model, device=setup.device, precision="float32", abstains=False)
    return answered_correctly(reader, examples, count, seed=setup.seed)


def run_entry(entry: Entry, name: str, setup: Setup) -> dict[str, Any]:
    """In a new process, so that no entry inherits another's memory or look-ups."""
    count = max(round(entry.questions * QUESTIONS_AT_SCALE[setup.scale]), 1)
    choice = Setup(seed=setup.seed, device=setup.device)
    questions = correct_questions(entry.model, tuple(setup.examples(entry.data)), count, choice)
    if not questions:
        raise ValueError(f"{entry.model} answers no question correctly, so there is nothing to attack.")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(timed, entry, name, questions, setup, torch.get_num_threads()).result()


def timed(entry: Entry, name: str, questions: list[Example], setup: Setup, threads: int) -> dict[str, Any]:
    torch.set_num_threads(threads)
    reader = load_reader(entry.model, device=setup.device, precision=setup.precision, abstains=False)
    wordnet()
    with tempfile.TemporaryDirectory() as empty:
        os.environ["MRC_LAB_CACHE"] = empty
        # What a program does once, whatever it goes on to attack, is not timed.
        common_words(), reader.embedding_table(), reader.predict(questions[:1])
        with measured() as cost, time_inside(reader) as inside:
            results = attack(reader, questions, entry.method, seed=setup.seed, progress=setup.progress)
        rows = {r.original.id: {"status": r.status, **asdict(r.cost)} for r in results}
        for question_id, figures in steering(entry.method, reader, results, setup.seed).items():
            rows[question_id] |= figures
    if setup.keep:
        save_examples([r.example for r in results], Path(setup.keep, f"{name}.json"), overwrite=True)
    if reader.device.type == "cuda":
        cost["peak_gpu_gb"] = round(torch.cuda.max_memory_allocated(reader.device) / 1e9, 2)

    statuses = [result.status for result in results]
    fooled, n = statuses.count("fooled"), len(statuses) - statuses.count("already_wrong")
    summary = {
        "n": n,
        "fooled": fooled,
        "fooled_interval": rate_interval(fooled, n),
        "fooled_a_second": fooled / cost["seconds"],
        **cost,
        "share_in_model": round(inside["seconds"] / cost["seconds"], 3),
        **{key: sum(row[key] for row in rows.values()) for key in ("forward", "backward", "tokens")},
    }
    made = {"model": entry.model, "data": entry.data, "attack": entry.method.settings()}
    return (
        made
        | records.provenance(reader, questions, seed=setup.seed)
        | {"summary": summary, "questions": rows}
    )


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
