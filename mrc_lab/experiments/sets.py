"""The test sets of Liu et al.'s Table 2, the same for every reader."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .. import records
from ..attacks import TextAttack, answered_correctly
from ..attacks.campaign import attack_in_parts
from ..attacks.rules import AddAnsCtx, AddNegAns, AddSentGenerated, AddSentMod
from ..attacks.search import AddAny, AddAnyExtend
from ..data import subsample
from ..examples import Example
from ..metrics import Score, score
from ..readers import Reader
from .classic import base_reader
from .setup import Setup

SEARCHES = {"AA": AddAny(), "AAE": AddAnyExtend()}
SEARCHED = {
    "sample": {"AA": 3, "AAE": 3},
    "laptop": {"AA": 200, "AAE": 200},
    "paper": {"AA": 1000, "AAE": 2600},
}
RULES: dict[str, TextAttack] = {"AAC": AddAnsCtx(), "ANA": AddNegAns(), "AS-mod": AddSentMod()}

Sets = dict[str, list[Example]]


def written(method: TextAttack, examples: list[Example], seed: int) -> list[Example]:
    return [example for example in method.write(examples, seed=seed) if example]


def addsent_rows(setup: Setup) -> list[Example]:
    """AddSent's clean and attacked rows. At sample scale, generated sentences stand in for its own."""
    if setup.scale != "sample":
        return setup.examples("addsent")
    clean = setup.examples("squad-dev")
    return clean + written(AddSentGenerated(), clean, setup.seed)


def clean_questions(setup: Setup) -> list[Example]:
    """AddSent's 1,000 questions, or at paper scale all of dev."""
    if setup.scale == "paper":
        return setup.examples("squad-dev")
    return [row for row in addsent_rows(setup) if not row.is_attacked]


def search_texts(label: str, setup: Setup) -> dict[str, Any]:
    """Texts searched against BiDAF, on questions that it answers: on any other, the search ends at once."""
    reader, method = base_reader("bidaf", setup), SEARCHES[label]
    method = replace(method, queries=40) if setup.scale == "sample" else method
    count = SEARCHED[setup.scale][label]
    questions = answered_correctly(reader, clean_questions(setup), count, seed=setup.seed)
    checkpoint = setup.checkpoint("search", reader, questions, attack=method.settings())
    results = attack_in_parts(reader, questions, method, checkpoint, seed=setup.seed, progress=setup.progress)
    rows = {
        r.original.id: {"text": r.text, "status": r.status, "forward": r.cost.forward}
        for r in results
        if r.text
    }
    summary = {"n": len(rows), "fooled": sum(result.status == "fooled" for result in results)}
    made = {"attack": method.settings()} | records.provenance(reader, questions, seed=setup.seed)
    return made | {"summary": summary, "questions": rows}


def table_sets(setup: Setup, limit: int | None = None) -> Sets:
    """Each column's rows, for at most `limit` questions."""
    everything = clean_questions(setup)
    clean, addsent = (subsample(rows, limit, seed=setup.seed) for rows in (everything, addsent_rows(setup)))
    sets = {"DEV": clean, "AS worst": addsent, "AS mean": addsent}
    for label, method in SEARCHES.items():
        texts = setup.needs("searched", method.name)["questions"]
        searched = [e.insert(texts[e.id]["text"], attack=method.name) for e in everything if e.id in texts]
        sets[label] = subsample(searched, limit, seed=setup.seed)
    return sets | {label: written(rule, clean, setup.seed) for label, rule in RULES.items()}


def score_sets(
    reader: Reader, sets: Mapping[str, list[Example]], setup: Setup, name: str
) -> dict[str, Score]:
    rows = {example.id: example for examples in sets.values() for example in examples}
    answers = setup.answers(name, reader, list(rows.values()))
    return {
        label: score(examples, answers, aggregate="worst" if label == "AS worst" else "mean")
        for label, examples in sets.items()
        if examples
    }
