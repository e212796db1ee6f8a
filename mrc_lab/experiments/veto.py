"""The default defence: which texts to train it on, and the test of a reader that `harden` made."""

from dataclasses import asdict
from functools import partial
from typing import Any

from .. import records
from .._runtime.meter import measured
from ..attacks import Attack, answered_correctly
from ..attacks.campaign import attack_in_parts
from ..attacks.gradient import GradientAttack
from ..attacks.mixed import MixedAttack
from ..attacks.rules import AddSentGenerated
from ..attacks.search import AddAny
from ..examples import Example, random_for
from ..language import focus, shortened
from ..metrics import score
from ..readers import DEFAULT_READER, HARDENED, Reader, VetoedReader, load_reader
from ..training.budget import MARGINS, answers_by_margin
from ..training.harden import harden
from ..training.recipe import Recipe
from ..training.run import with_validation
from .sets import Sets, clean_questions, table_sets, written
from .setup import READ_AT_ONCE, Setup

# As many texts of each kind as one core makes and learns in about the same time.
TEXTS = {
    "unread": (MixedAttack(rules=0), 640),
    "tries": (MixedAttack(rules=0, tries=7, max_steps=7), 150),
    "descent": (MixedAttack(rules=0, tries=3, max_steps=7), 120),
}
SETS = {
    "addsent": ("DEV", "AS worst", "AS mean"),
    "answer-sentence": ("AAC", "ANA"),
    "dev": ("all of DEV",),
}
FRESH: dict[str, tuple[Attack, int]] = {
    "gradient": (GradientAttack(), 50),
    "tries": (GradientAttack(tries=96), 50),  # as many steps, and no gradient
    "addany": (AddAny(queries=200), 20),  # on the answer sentence alone
}
SETTINGS = [*map(str, MARGINS), "retrained"]  # of `answers_by_margin`; "None" is the untouched reader


def few(count: int, setup: Setup) -> int:
    return 4 if setup.scale == "sample" else count


def compare_texts(name: str, setup: Setup) -> dict[str, Any]:
    """Do gradients help the defence? Everything here is on short passages of held-out training articles."""
    (method, count), model = TEXTS[name], setup.model or DEFAULT_READER
    reader = load_reader(model, device=setup.device, precision=setup.precision)
    kept, held_out = with_validation(
        setup.examples("squad-train"), None, size=few(120, setup), seed=setup.seed
    )
    recipe = Recipe(attacked=few(count, setup), clean=few(count // 4, setup))
    with measured() as cost:
        run = harden(reader, kept, attack=method, recipe=recipe, validation=[], seed=setup.seed)
    assert isinstance(run.reader, VetoedReader)
    run.reader.margin = 1.0
    clean = [shortened(example, random_for(example, setup.seed)) for example in held_out]
    sets = {"DEV": clean, "AS-gen": written(AddSentGenerated(), clean, setup.seed)}
    questions = answered_correctly(reader, [focus(e, 0) for e in held_out], few(30, setup), seed=setup.seed)
    return (
        {"model": model, "settings": asdict(recipe), "attack": method.settings(), "hardening": cost}
        | records.provenance(reader, kept, seed=setup.seed)
        | scores_by_margin(run.reader, sets, setup)
        | {
            "history": run.history,
            "fresh": outcomes(run.reader, questions, GradientAttack(max_steps=10), setup),
        }
    )


def hardened(setup: Setup) -> tuple[VetoedReader, dict[str, Any]]:
    reader = load_reader(model := setup.model or HARDENED, device=setup.device, precision=setup.precision)
    if not isinstance(reader, VetoedReader):
        raise ValueError(f"{model} has no veto. Name a run of `harden` with its default recipe.")
    return reader, {"model": model, "margin": reader.margin} | records.provenance(reader, [], seed=setup.seed)


def fixed_sets(name: str, setup: Setup) -> dict[str, Any]:
    reader, record = hardened(setup)
    sets = {"all of DEV": setup.examples("squad-dev")} if name == "dev" else table_sets(setup)
    return record | scores_by_margin(reader, {label: sets[label] for label in SETS[name]}, setup)


def fresh_attack(name: str, setup: Setup, *, untouched: bool = False) -> dict[str, Any]:
    (reader, record), (method, count) = hardened(setup), FRESH[name]
    target, questions = reader.untouched if untouched else reader, clean_questions(setup)
    questions = [focus(example, 0) for example in questions] if name == "addany" else questions
    questions = answered_correctly(reader, questions, few(count, setup), seed=setup.seed)
    rows = outcomes(target, questions, method, setup)
    statuses = [row["status"] for row in rows.values()]
    summary = {"n": len(statuses) - statuses.count("already_wrong"), "fooled": statuses.count("fooled")}
    return record | {"attack": method.settings(), "summary": summary, "questions": rows}


def outcomes(reader: Reader, questions: list[Example], method: Attack, setup: Setup) -> dict[str, Any]:
    kept = setup.checkpoint("fresh", reader, questions, attack=method.settings())
    results = attack_in_parts(reader, questions, method, kept, seed=setup.seed, progress=setup.progress)
    return {result.original.id: {"status": result.status, **asdict(result.cost)} for result in results}


def scores_by_margin(reader: VetoedReader, sets: Sets, setup: Setup) -> dict[str, Any]:
    """The reader's own scores, and under "otherwise" the questions that score differently at each setting."""
    rows = list({example.id: example for examples in sets.values() for example in examples}.values())
    kept, answers = setup.checkpoint("answers", reader, rows), []
    for first in range(0, len(rows), READ_AT_ONCE):
        read = partial(answers_by_margin, reader, rows[first : first + READ_AT_ONCE], setup.progress)
        answers += kept.remember(f"from-{first}", read)

    def scored(setting: str) -> dict[str, Any]:
        texts = {row.id: own[SETTINGS.index(setting)] for row, own in zip(rows, answers, strict=True)}
        worst: dict[str, Any] = {"AS worst": "worst"}
        return records.scores(
            {k: score(v, texts, aggregate=worst.get(k, "mean")) for k, v in sets.items() if v}
        )

    own = scored(str(reader.margin))
    otherwise = {
        setting: {
            label: {key: marks for key, marks in questions.items() if marks != own["questions"][label][key]}
            for label, questions in scored(setting)["questions"].items()
        }
        for setting in SETTINGS
    }
    return own | {"otherwise": otherwise}
