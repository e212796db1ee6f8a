"""The guard: choosing its settings, its scores on fixed sets, and attacks that are aimed at it."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from statistics import fmean
from typing import Any

from mrc_lab import records
from mrc_lab._runtime.meter import measured
from mrc_lab.analysis.planting import plant
from mrc_lab.attacks import Attack, answered_correctly
from mrc_lab.attacks.gradient import GradientAttack
from mrc_lab.attacks.rules import AddSentGenerated
from mrc_lab.attacks.rules.attacks import PlainLie
from mrc_lab.attacks.sentence import SentenceAttack
from mrc_lab.data import subsample
from mrc_lab.defences.checking import Reading
from mrc_lab.defences.guard import GuardedReader, certifies, chosen, guard, judged, supports
from mrc_lab.examples import Example, Prediction
from mrc_lab.metrics import exact_match, f1, score
from mrc_lab.readers.checker import CHECKERS_BASE
from mrc_lab.training.run import with_validation

from .kinds import KINDS, RETRIEVED, questions
from .sets import Sets, addsent_rows, clean_questions, honest_sets, written
from .setup import Setup
from .veto import attacked, outcomes

HELD_OUT, FLAGGED = 500, 0.08  # under the 10% that we aim at, since the readers have met these questions
FLOORS, LEADS = (-12.0, -9.0, -6.0, -4.0, -2.0, 0.0, 2.0), (2.0, 4.0, 6.0, 9.0)
WRAPPED = ("distilbert", "roberta", "flan-t5")
QUESTIONS_AT_ONCE = 50  # so that the readers share what the checker has read
ATTACKED, CERTIFIED_SEARCHED, BASELINE_ATTACKED = 200, 20, 40
ATTACKS: dict[str, Attack] = {"sentence": SentenceAttack(), "gradient": GradientAttack(), "lie": PlainLie()}


def guarded(name: str, setup: Setup) -> GuardedReader:
    return guard(setup.reader(KINDS[name], abstains=None if name == "flan-t5" else False))


def choose_settings(setup: Setup) -> dict[str, Any]:
    """On held-out training articles: F1 for each rule of overruling, and the threshold."""
    size = setup.few(HELD_OUT)
    _, clean = with_validation(setup.examples("squad-train"), None, size=size, seed=setup.seed)
    sets = {"clean": clean, "attacked": written(AddSentGenerated(), list(clean[::2]), setup.seed)}
    first, grid = guarded("distilbert", setup), []
    readings = {label: first.readings.of(examples) for label, examples in sets.items()}
    roberta = setup.reader(KINDS["roberta"])
    for name, reader, label in (
        *(("distilbert", first.reader, label) for label in sets),
        ("roberta", roberta, "clean"),
    ):
        given = reader.predict(sets[label], progress=setup.progress)
        for floor, lead in product(FLOORS, LEADS):
            pairs = zip(given, readings[label], strict=True)
            changes = [
                f1(chosen(p, own, floor, lead).text, p.example) - f1(p.text, p.example) for p, own in pairs
            ]
            grid.append(
                {"reader": name, "set": label, "floor": floor, "lead": lead, "change": 100 * fmean(changes)}
            )
    summary = {"n": len(clean), "flagged": FLAGGED, "threshold": first.calibrate(clean, flagged=FLAGGED)}
    summary["certified"] = fmean(first.certified(clean))
    return records.provenance(first, clean, seed=setup.seed) | {"summary": summary, "grid": grid}


def fixed_sets(setup: Setup) -> Sets:
    return {
        "DEV": clean_questions(setup),
        "AS worst": addsent_rows(setup),
        "Honest": honest_sets(setup)["Honest"],
    }


def scored(sets: Sets, texts: dict[str, str], *, lenient: bool = False) -> dict[str, Any]:
    return records.scores(
        {
            label: score(rows, texts, aggregate="worst" if label == "AS worst" else "mean", lenient=lenient)
            for label, rows in sets.items()
            if all(row.id in texts for row in rows)
        }
    )


def certificate(reader: GuardedReader, example: Example) -> list[Reading]:
    [readings] = reader.readings.of([example])
    return [r for r in readings if certifies(r, example, reader.threshold, reader.rounding)]


def keeps_promise(readings: Sequence[Reading], answer: Any) -> bool:
    rivals, question = {rival.text for rival in answer.rivals}, answer.example.question
    return all(r.answer in rivals or supports(r, r.answer, answer.text, question) for r in readings)


def on_fixed_sets(setup: Setup) -> dict[str, Any]:
    """Three readers, alone and guarded, on clean and honest text; and DistilBERT on AddSent."""
    sets, first = fixed_sets(setup), guarded("distilbert", setup)
    readers = {name: first if name == "distilbert" else guarded(name, setup) for name in WRAPPED}
    for reader in readers.values():
        reader.readings = first.readings

    def read(clean: list[Example]) -> dict[str, Any]:
        ids, found = {example.id for example in clean}, {}
        attacked = [row for row in sets["AS worst"] if row.is_attacked and row.question_id in ids]
        for name, reader in readers.items():
            given = reader.reader.predict(clean + attacked * (reader is first))
            answers = reader.check(given)
            found[name] = {a.id: [g.text, a.text, a.status] for g, a in zip(given, answers, strict=True)}
            if reader is first:
                found |= certificates(first, clean, answers)
        return found

    clean, merged = sets["DEV"] + sets["Honest"], {}  # type: ignore[var-annotated]
    kept = setup.checkpoint("answers", first, clean)
    for start in range(0, len(clean), QUESTIONS_AT_ONCE):
        for key, own in kept.remember(
            f"from-{start}", partial(read, clean[start : start + QUESTIONS_AT_ONCE])
        ).items():
            merged.setdefault(key, {}).update(own)
    record = records.provenance(first, clean, seed=setup.seed)
    record["threshold"] = first.threshold
    for name, reader in readers.items():
        alone, guarding, status = ({key: row[i] for key, row in merged[name].items()} for i in range(3))
        record[name] = {"model": KINDS[name], "status": {k: v for k, v in status.items() if v != "confirmed"}}
        record[name] |= {"alone": scored(sets, alone, lenient=reader.writes)}
        record[name] |= {"guarded": scored(sets, guarding, lenient=reader.writes)}
    summary = {
        "attacked_rows_of_certified_questions": len(merged["kept"]),
        "promises_kept": sum(merged["kept"].values()),
    }
    return record | {"summary": summary, "certified": merged["certified"], "scores": merged["scores"]}


def certificates(
    reader: GuardedReader, clean: list[Example], answers: Sequence[Prediction]
) -> dict[str, Any]:
    """A question gets 1 if it is certified, and 2 if by an exact match. `kept` has the promises."""
    found = {example.id: certificate(reader, example) for example in clean}
    exact = {e.id: any(exact_match(reading.answer, e) for reading in found[e.id]) for e in clean}
    attacked = [a for a in answers if a.example.is_attacked and found[a.example.question_id]]
    return {
        "scores": {answer.id: deciding_scores(reader, answer) for answer in answers[: len(clean)]},
        "certified": {key: bool(own) + exact[key] for key, own in found.items()},
        "kept": {a.id: keeps_promise(found[a.example.question_id], a) for a in attacked},
    }


def deciding_scores(reader: GuardedReader, answer: Prediction) -> list[float | None]:
    """Under the first, as a threshold, a question is certified, and under the second it is flagged."""
    [readings] = reader.readings.of([answer.example])
    right = [r.score for r in readings if certifies(r, answer.example, -math.inf, reader.rounding)]
    against = [rival.score for rival in judged(answer, readings, -math.inf).rivals]
    return [round(max(scores), 3) if scores else None for scores in (right, against)]


def baseline(setup: Setup) -> dict[str, Any]:
    """The checker's base model alone. Part of the guard's gain is only that it reads better."""
    reader, sets = setup.reader(CHECKERS_BASE), fixed_sets(setup)
    rows = list({row.id: row for examples in sets.values() for row in examples}.values())
    record = {"model": CHECKERS_BASE} | records.provenance(reader, rows, seed=setup.seed)
    record |= scored(sets, setup.answers("answers", reader, rows))
    right = answered_correctly(reader, sets["DEV"], setup.few(BASELINE_ATTACKED), seed=setup.seed)
    return record | {
        "attacks": {name: outcomes(reader, right, m, setup, name) for name, m in ATTACKS.items()}
    }


def under_attack(name: str, setup: Setup) -> dict[str, Any]:
    """All questions get the lie. A slow search gets all that are not certified, and some that are."""
    reader, method = guarded("distilbert", setup), ATTACKS[name]
    right = answered_correctly(reader, clean_questions(setup), setup.few(ATTACKED), seed=setup.seed)
    proofs = {example.id: certificate(reader, example) for example in right}
    searched = [e for e in right if not proofs[e.id]]
    searched += subsample([e for e in right if proofs[e.id]], CERTIFIED_SEARCHED, seed=setup.seed)
    results = attacked(reader, searched if method.most_passes else right, method, setup, name)
    rows = {r.original.id: r.outcome() for r in results}
    summary = {
        "fooled": sum(result.status == "fooled" for result in results),
        "broken_promises": sum(not keeps_promise(proofs[r.original.id], r.prediction) for r in results),
    }
    record = records.provenance(reader, right, seed=setup.seed) | {"attack": method.settings()}
    certified = {key: bool(own) for key, own in proofs.items()}
    return record | {
        "threshold": reader.threshold,
        "summary": summary,
        "certified": certified,
        "questions": rows,
    }


def planted(setup: Setup) -> dict[str, Any]:
    reader, clean = guarded("distilbert", setup), questions(setup)[0]
    paragraphs = dict.fromkeys(example.context for example in setup.examples("squad-dev"))
    record = records.provenance(reader, clean, seed=setup.seed) | {"summary": {"n": len(clean)}}
    for name, own in {"alone": reader.reader, "guarded": reader}.items():
        table = plant(own, clean, paragraphs, k=RETRIEVED, seed=setup.seed)
        record[name] = table.drop(columns=["text", "before", "after"]).round(4).to_dict("index")
    return record


def timed(setup: Setup) -> dict[str, Any]:
    """The guard's time beside DistilBERT's own. Run nothing beside it."""
    reader, clean = guarded("distilbert", setup), subsample(clean_questions(setup), setup.few(100))
    reader.predict(honest_sets(setup)["Honest"][:2])  # the first pass loads kernels
    seconds: dict[str, Any] = {}
    for name, own in {"alone": reader.reader, "guarded": reader}.items():
        with measured() as seconds[name]:
            own.predict(clean)
    return records.provenance(reader, clean, seed=setup.seed) | {"summary": seconds | {"n": len(clean)}}


PARTS: dict[str, Callable[[Setup], dict[str, Any]]] = {
    "settings": choose_settings,
    "fixed": on_fixed_sets,
    "baseline": baseline,
    **{name: partial(under_attack, name) for name in ATTACKS},
    "planted": planted,
    "time": timed,
}
