"""The test sets of Liu et al.'s Table 2, the same for every reader."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from mrc_lab import records
from mrc_lab.attacks import Cost, TextAttack
from mrc_lab.attacks.addany import AddAny, AddAnyExtend, Query
from mrc_lab.attacks.rules import AddAnsCtx, AddNegAns, AddSentGenerated
from mrc_lab.attacks.rules.counterparts import true_counterparts
from mrc_lab.attacks.runner import run_attack
from mrc_lab.data import load_examples, subsample
from mrc_lab.examples import Example, random_for
from mrc_lab.language import focus, shortened
from mrc_lab.metrics import Aggregate, Score, score
from mrc_lab.readers import BaseReader, Reader

from .classic import base_reader
from .setup import Part, Setup

# Short searches on the answer sentence, which go on until the reader is sure of a wrong answer.
SEARCHES = {
    "AA": AddAny(common=8, queries=220, sure=0.9),
    "AAE": AddAnyExtend(common=8, queries=220, sure=0.9),
}
FIVE = ("AS worst", "AA", "AAE", "AAC", "ANA")  # Table 2's adversarial sets
SEARCHED = {"sample": 3, "laptop": 100, "paper": 1000}
SEARCHED_JOINTLY = SEARCHED | {"laptop": 40}  # each query costs three times as much
OTHERS = ("deepset/tinyroberta-squad2", "deepset/bert-base-cased-squad2")
RULES: dict[str, TextAttack] = {"AAC": AddAnsCtx(), "ANA": AddNegAns()}

COUNTERPARTS = 400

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


@dataclass(frozen=True)
class EnsembleAddAny(AddAny):
    """AddAny against the `other` reader too. A text is as good as its mean guide, and its worse answer."""

    other: Reader | None = None

    def _ask(self, reader: BaseReader, original: Example, edited: list[Example], cost: Cost) -> list[Query]:
        assert self.other is not None
        own = super()._ask(reader, original, edited, cost)
        pairs = zip(own, super()._ask(self.other, original, edited, Cost()), strict=True)
        return [Query((a.guide + b.guide) / 2, max(a, b, key=lambda v: v.rank).prediction) for a, b in pairs]


def search_at_scale(label: str, setup: Setup) -> AddAny:
    search = SEARCHES[label]
    if setup.scale == "paper":
        return type(search)()
    return replace(search, queries=setup.few(search.queries))


def searched_count(setup: Setup, *, transfer: bool) -> int:
    return (SEARCHED_JOINTLY if transfer else SEARCHED)[setup.scale]


def declare_search(label: str, setup: Setup, *, transfer: bool = False) -> dict[str, Any]:
    return {
        "attack": search_at_scale(label, setup).settings(),
        "searched_against": OTHERS if transfer else setup.base_model,
        "sizes": {"questions": searched_count(setup, transfer=transfer)},
    }


def search_texts(label: str, setup: Setup, *, transfer: bool = False) -> dict[str, Any]:
    """Texts searched against the base model; or against two others, to see if they transfer."""
    reader = base_reader(setup.base_model, setup)
    search = search_at_scale(label, setup)
    clean = subsample(clean_questions(setup), searched_count(setup, transfer=transfer), seed=setup.seed)
    searched = clean if setup.scale == "paper" else [focus(example, 0) for example in clean]
    checkpoint = setup.checkpoint("search", reader, clean, **declare_search(label, setup, transfer=transfer))
    source = reader
    if transfer:
        source = setup.reader(OTHERS[0])
        search = EnsembleAddAny(**asdict(search), other=setup.reader(OTHERS[1]))
    results = run_attack(
        source, searched, search, checkpoint=checkpoint, seed=setup.seed, progress=setup.progress
    )
    texts = {r.original.id: {"text": r.text, "status": r.status, "forward": r.cost.forward} for r in results}
    sets = {"DEV": clean, label: with_texts(clean, texts, search.name)}
    record = records.provenance(reader, clean, seed=setup.seed) | {"texts": texts}
    return record | records.scores(score_sets(reader, sets, setup, "whole"))


def with_texts(clean: list[Example], texts: Mapping[str, Any], name: str) -> list[Example]:
    """A question for which the search found nothing stays in, as it was."""
    own = [(example, texts[example.id]["text"]) for example in clean if example.id in texts]
    return [example.insert(text, attack=name) if text else example for example, text in own]


def declare_sets(setup: Setup) -> dict[str, Any]:
    """What decides the rows of `table_sets` and `honest_sets`."""
    searches = {label: declare_search(label, setup) for label in SEARCHES}
    rules = {label: rule.settings() for label, rule in RULES.items()}
    return searches | rules | {"Counterparts": {"questions": setup.few(COUNTERPARTS)}}


def table_sets(setup: Setup, limit: int | None = None) -> Sets:
    """Each column's rows, for at most `limit` questions."""
    clean = subsample(clean_questions(setup), limit, seed=setup.seed)
    addsent = subsample(addsent_rows(setup), limit, seed=setup.seed)
    sets = {"DEV": clean, "AS worst": addsent, "AS mean": addsent}
    for label, method in SEARCHES.items():
        sets[label] = with_texts(clean, setup.needs("searched", method.name)["texts"], method.name)
    return sets | {label: written(rule, clean, setup.seed) for label, rule in RULES.items()}


def honest_sets(setup: Setup) -> Sets:
    """Text with no attack in it that looks like one: the model-written set, and dev's true counterparts."""
    dev = subsample(clean_questions(setup), setup.few(COUNTERPARTS), seed=setup.seed)
    short = [shortened(example, random_for(example, setup.seed)) for example in dev]
    honest = load_examples("honest", limit=4 if setup.scale == "sample" else None)
    return {"Honest": honest, "Counterparts": list(true_counterparts(short, seed=setup.seed))}


def distinct_rows(sets: Sets) -> list[Example]:
    return list({row.id: row for rows in sets.values() for row in rows}.values())


def score_answers(sets: Sets, answers: Mapping[str, str], *, lenient: bool | None = None) -> dict[str, Score]:
    def aggregate(label: str) -> Aggregate:
        return "worst" if label == "AS worst" else "mean"

    return {
        label: score(rows, answers, aggregate=aggregate(label), lenient=lenient)
        for label, rows in sets.items()
        if rows
    }


def score_sets(reader: Reader, sets: Sets, setup: Setup, name: str) -> dict[str, Score]:
    return score_answers(sets, setup.answers(name, reader, distinct_rows(sets)))


def part(label: str, *, transfer: bool = False) -> Part:
    return Part(
        partial(search_texts, label, transfer=transfer), partial(declare_search, label, transfer=transfer)
    )


PARTS = {"addany": part("AA"), "addanyextend": part("AAE"), "addany-transfer": part("AA", transfer=True)}
