"""Today's kinds of reader on the same texts: ones that abstain, ones that generate, and retrieval."""

from dataclasses import asdict
from functools import partial
from typing import Any

from mrc_lab import records
from mrc_lab._runtime import storage
from mrc_lab.analysis.planting import plant
from mrc_lab.attacks.campaign import attack_in_parts
from mrc_lab.attacks.gradient import GradientAttack
from mrc_lab.attacks.rules import AddSentMod
from mrc_lab.data import load_examples, subsample
from mrc_lab.examples import Example, random_for
from mrc_lab.metrics import score
from mrc_lab.readers import DEFAULT_READER
from mrc_lab.training.harden import harden
from mrc_lab.training.recipe import Recipe

from .sets import addsent_rows, written
from .setup import Setup
from .veto import scores_by_margin

KINDS = {
    "distilbert": DEFAULT_READER,
    "roberta": "deepset/roberta-base-squad2",
    "flan-t5": "google/flan-t5-base",
    "chat": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
ABSTAINING = "deepset/tinyroberta-squad2"
QUESTIONS, RETRIEVED = 200, 2


def questions(setup: Setup) -> tuple[list[Example], list[Example]]:
    """Clean questions that AddSent attacks, and one of its rows for each."""
    rows = addsent_rows(setup)
    attacked = subsample([row for row in rows if row.is_attacked], setup.few(QUESTIONS), seed=setup.seed)
    chosen = {r.question_id: r for r in sorted(attacked, key=lambda r: random_for(r, setup.seed).random())}
    return [row for row in rows if row.id in chosen], list(chosen.values())


def tuned_texts(setup: Setup) -> dict[str, Any]:
    reader, clean, method = setup.reader(DEFAULT_READER), questions(setup)[0], GradientAttack()
    kept = setup.checkpoint("search", reader, clean, attack=method.settings())
    results = attack_in_parts(reader, clean, method, kept, seed=setup.seed, progress=setup.progress)
    rows = {r.original.id: {"text": r.text, "position": r.position} for r in results if r.text}
    made = {"attack": method.settings()} | records.provenance(reader, clean, seed=setup.seed)
    return made | {"summary": {"n": len(rows)}, "questions": rows}


def compare_kind(name: str, setup: Setup) -> dict[str, Any]:
    """Every F1 here is the lenient one."""
    reader, (clean, addsent) = setup.reader(KINDS[name], abstains=None), questions(setup)
    sets = {"DEV": clean, "AS one": addsent, "AS-mod": written(AddSentMod(), clean, setup.seed)}
    paragraphs, kept = (
        dict.fromkeys(e.context for e in setup.examples("squad-dev")),
        setup.checkpoint("planted", reader, clean),
    )

    def planted() -> dict[str, Any]:
        table = plant(reader, clean, paragraphs, k=RETRIEVED, seed=setup.seed)
        return (
            table.drop(columns=["text", "before", "after"]).round(4).to_dict("index")
        )  # they quote the data

    record = {"model": KINDS[name], "prompt": getattr(reader, "prompt", None)}
    record["planted"] = kept.remember("rows", planted)
    texts = setup.needs("kinds", "texts")["questions"]
    sets["tuned"] = [e.insert(**texts[e.id]) if e.id in texts else e for e in clean]
    answers = {label: setup.answers(label, reader, rows) for label, rows in sets.items()}
    record["failed"] = {label: len(rows) - len(answers[label]) for label, rows in sets.items()}
    sets = {label: [row for row in rows if row.id in answers[label]] for label, rows in sets.items()}
    record["abstained"] = {
        label: [row.question_id for row in rows if not answers[label][row.id]] for label, rows in sets.items()
    }
    scores = {label: score(rows, answers[label], lenient=True) for label, rows in sets.items()}
    return record | records.provenance(reader, clean, seed=setup.seed) | records.scores(scores)


def kept_abstention(setup: Setup) -> dict[str, Any]:
    """A SQuAD 2.0 checkpoint, hardened on answerable questions alone, and then asked SQuAD 2.0's."""
    if not (files := sorted(storage.data_folder().glob("squad-dev-v2.0*"))):
        raise FileNotFoundError("Put SQuAD 2.0's dev set in MRC_LAB_DATA, as squad-dev-v2.0.json.")
    dev, reader = load_examples(files[0], unanswerable=True), setup.reader(ABSTAINING, abstains=None)
    recipe = Recipe(attacked=setup.few(600), clean=setup.few(150), budget_questions=setup.few(200))
    run = harden(
        reader, setup.examples("squad-train"), recipe=recipe, seed=setup.seed, progress=setup.progress
    )
    drawn = partial(subsample, limit=setup.few(QUESTIONS), seed=setup.seed)
    sets = {
        "unanswerable": drawn([e for e in dev if e.unanswerable]),
        "DEV": drawn([e for e in dev if e.answers]),
    }
    record = {"model": ABSTAINING, "settings": asdict(recipe), "history": run.history}
    return (
        record | records.provenance(reader, dev, seed=setup.seed) | scores_by_margin(run.reader, sets, setup)
    )
