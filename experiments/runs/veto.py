"""The default defence: which texts to train it on, its scores at every margin, and fresh attacks on it."""

from dataclasses import asdict
from functools import partial
from typing import Any

from mrc_lab import records
from mrc_lab._runtime.meter import measured
from mrc_lab.attacks import Attack, AttackResult, answered_correctly
from mrc_lab.attacks.campaign import attack_in_parts
from mrc_lab.attacks.gradient import GradientAttack
from mrc_lab.attacks.mixed import MixedAttack
from mrc_lab.attacks.rules import AddSentGenerated
from mrc_lab.attacks.sentence import SentenceAttack
from mrc_lab.examples import Example, random_for
from mrc_lab.language import focus, shortened
from mrc_lab.metrics import score
from mrc_lab.readers import DEFAULT_READER, HARDENED, Reader, VetoedReader
from mrc_lab.training.budget import MARGINS, answers_by_margin
from mrc_lab.training.harden import harden
from mrc_lab.training.recipe import Recipe
from mrc_lab.training.run import with_validation

from .sets import Sets, clean_questions, written
from .setup import READ_AT_ONCE, Setup

# As many texts of each kind as one core makes and learns in about the same time.
TEXTS = {
    "unread": (MixedAttack(rules=0), 640),
    "tries": (MixedAttack(rules=0, tries=7, max_steps=7), 150),
    "descent": (MixedAttack(rules=0, tries=3, max_steps=7), 120),
}
FRESH: dict[str, tuple[Attack, int]] = {
    "sentence": (SentenceAttack(), 50),
    "chance": (SentenceAttack(gradients=False), 50),
    "gradient": (GradientAttack(), 50),
}
SETTINGS = [*map(str, MARGINS), "retrained"]  # of `answers_by_margin`; "None" is the untouched reader


def compare_texts(name: str, setup: Setup) -> dict[str, Any]:
    """Do gradients help the defence? Everything here is on short passages of held-out training articles."""
    (method, count), model = TEXTS[name], setup.model or DEFAULT_READER
    reader = setup.reader(model)
    kept, held_out = with_validation(
        setup.examples("squad-train"), None, size=setup.few(120), seed=setup.seed
    )
    recipe = Recipe(attacked=setup.few(count), clean=setup.few(count // 4))
    with measured() as cost:
        run = harden(reader, kept, attack=method, recipe=recipe, validation=[], seed=setup.seed)
    assert isinstance(run.reader, VetoedReader)
    run.reader.margin = 1.0
    clean = [shortened(example, random_for(example, setup.seed)) for example in held_out]
    sets = {"DEV": clean, "AS-gen": written(AddSentGenerated(), clean, setup.seed)}
    questions = answered_correctly(reader, [focus(e, 0) for e in held_out], setup.few(30), seed=setup.seed)
    return (
        {"model": model, "settings": asdict(recipe), "attack": method.settings(), "hardening": cost}
        | records.provenance(reader, kept, seed=setup.seed)
        | scores_by_margin(run.reader, sets, setup)
        | {
            "history": run.history,
            "fresh": outcomes(run.reader, questions, GradientAttack(max_steps=10), setup),
        }
    )


def fresh_attack(name: str, setup: Setup) -> dict[str, Any]:
    reader, (method, count) = setup.reader(model := setup.model or HARDENED), FRESH[name]
    questions = answered_correctly(reader, clean_questions(setup), setup.few(count), seed=setup.seed)
    rows = outcomes(reader, questions, method, setup)
    statuses = [row["status"] for row in rows.values()]
    summary = {"n": len(statuses) - statuses.count("already_wrong"), "fooled": statuses.count("fooled")}
    record = {"model": model, "attack": method.settings()} | records.provenance(reader, [], seed=setup.seed)
    return record | {"summary": summary, "questions": rows}


def attacked(
    reader: Reader, questions: list[Example], method: Attack, setup: Setup, name: str = "fresh"
) -> list[AttackResult]:
    kept = setup.checkpoint(name, reader, questions, attack=method.settings())
    return attack_in_parts(reader, questions, method, kept, seed=setup.seed, progress=setup.progress)


def outcomes(
    reader: Reader, questions: list[Example], method: Attack, setup: Setup, name: str = "fresh"
) -> dict[str, Any]:
    return {r.original.id: r.outcome() for r in attacked(reader, questions, method, setup, name)}


def scores_by_margin(reader: Reader, sets: Sets, setup: Setup) -> dict[str, Any]:
    """The reader's own scores, and under "otherwise" the questions that score differently at each setting."""
    assert isinstance(reader, VetoedReader)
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
