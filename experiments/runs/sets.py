"""The test sets of Liu et al.'s Table 2, the same for every reader."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from mrc_lab import records
from mrc_lab.attacks import Cost, TextAttack
from mrc_lab.attacks.campaign import attack_in_parts
from mrc_lab.attacks.rules import AddAnsCtx, AddNegAns, AddSentGenerated
from mrc_lab.attacks.rules.counterparts import true_counterparts
from mrc_lab.attacks.search import AddAny, AddAnyExtend, Verdict
from mrc_lab.data import load_examples, subsample
from mrc_lab.examples import Example, random_for
from mrc_lab.language import focus, shortened
from mrc_lab.metrics import Score, score
from mrc_lab.readers import Reader

from .classic import base_reader
from .setup import Setup

# Short searches on the answer sentence, which go on until the reader is sure of a wrong answer.
SEARCHES = {
    "AA": AddAny(common=8, queries=220, sure=0.9),
    "AAE": AddAnyExtend(common=8, queries=220, sure=0.9),
}
FIVE = ("AS worst", "AA", "AAE", "AAC", "ANA")  # the sets of the paper's average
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
class Together(AddAny):
    """AddAny against the `other` reader too. A text is as good as its mean guide, and its worse answer."""

    other: Reader | None = None

    def _ask(self, reader: Reader, edited: list[Example], cost: Cost) -> list[Verdict]:
        assert self.other is not None
        pairs = zip(super()._ask(reader, edited, cost), super()._ask(self.other, edited, Cost()), strict=True)
        return [
            Verdict((a.guide + b.guide) / 2, max(a, b, key=lambda v: v.rank).prediction) for a, b in pairs
        ]


def search_texts(label: str, setup: Setup, *, transfer: bool = False) -> dict[str, Any]:
    """Texts searched against the untouched reader; or against two others, to see if they transfer."""
    reader, method = base_reader(setup.base_model, setup), SEARCHES[label]
    count = (SEARCHED_JOINTLY if transfer else SEARCHED)[setup.scale]
    clean = subsample(clean_questions(setup), count, seed=setup.seed)
    if setup.scale == "paper":
        method, short = type(method)(), clean
    else:
        method, short = replace(method, queries=setup.few(method.queries)), [focus(e, 0) for e in clean]
    made = {"attack": method.settings(), "searched_against": OTHERS if transfer else setup.base_model}
    source, checkpoint = reader, setup.checkpoint("search", reader, clean, **made)
    if transfer:
        source, method = setup.reader(OTHERS[0]), Together(**asdict(method), other=setup.reader(OTHERS[1]))
    results = attack_in_parts(source, short, method, checkpoint, seed=setup.seed, progress=setup.progress)
    texts = {r.original.id: {"text": r.text, "status": r.status, "forward": r.cost.forward} for r in results}
    sets = {"DEV": clean, label: with_texts(clean, texts, method.name)}
    made |= records.provenance(reader, clean, seed=setup.seed) | {"texts": texts}
    return made | records.scores(score_sets(reader, sets, setup, "whole"))


def with_texts(clean: list[Example], texts: Mapping[str, Any], name: str) -> list[Example]:
    """A question for which the search found nothing stays in, as it was."""
    own = [(example, texts[example.id]["text"]) for example in clean if example.id in texts]
    return [example.insert(text, attack=name) if text else example for example, text in own]


def table_sets(setup: Setup, limit: int | None = None) -> Sets:
    """Each column's rows, for at most `limit` questions."""
    clean, addsent = (subsample(f(setup), limit, seed=setup.seed) for f in (clean_questions, addsent_rows))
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
