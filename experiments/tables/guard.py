"""The guard's tables, and both defences on honest text."""

import pandas as pd

from .estimates import at_setting, by_set, estimate_f1, is_recorded, recorded
from .rows import change, counted, rate, row

READERS = {"distilbert": "DistilBERT", "roberta": "RoBERTa", "flan-t5": "Flan-T5-base"}
ATTACKS = {"sentence": "The default", "gradient": "The tuned attack", "lie": "A plain lie"}
KINDS = {
    "negation": "Negations and exceptions",
    "faq": "FAQs",
    "myth": "Myths and facts",
    "comparison": "Comparisons",
    "specification": "Specification lists",
}


def fixed(name, side):
    return recorded("guard-fixed")[name][side] | {"reader_fingerprint": ""}


def dev():
    return list(fixed("distilbert", "alone")["questions"]["DEV"])


def flags(name, questions):
    return [recorded("guard-fixed")[name]["status"].get(key) == "contested" for key in questions]


def scores():
    for name, label in READERS.items():
        alone, guarded = (by_set(fixed(name, side)) for side in ("alone", "guarded"))
        attacked = [f"{own['AS worst']:.1f}" if "AS worst" in own else "not run" for own in (alone, guarded)]
        gain = guarded["DEV"] - alone["DEV"]
        yield row(label, f"{alone['DEV']:.1f}", f"{gain:+.1f}", rate(flags(name, dev())), *attacked)
    baseline = by_set(recorded("guard-baseline"))
    yield row("TinyRoBERTa", f"{baseline['DEV']:.1f}", "", "", f"{baseline['AS worst']:.1f}", "")


def thresholds():
    run = recorded("guard-fixed")
    deciding = pd.DataFrame([run["scores"][key] for key in dev()], columns=["right", "against"], dtype=float)
    for threshold in (0, 2, run["threshold"], 5):
        label = f"**{threshold:g}**" if threshold == run["threshold"] else f"{threshold:g}"
        yield row(label, rate(deciding.right > threshold + 0.01), rate(deciding.against > threshold))


def attacks():
    def is_wrong(own):
        return own["status"] == "fooled" or own.get("wrong", False)

    for name, label in ATTACKS.items():
        baseline = recorded("guard-baseline")["attacks"][name].values()
        plain = counted([own["status"] == "fooled" for own in baseline if own["status"] != "skipped"])
        if not is_recorded(f"guard-{name}"):
            yield row(label, "not run", "", "", plain)
            continue
        run = recorded(f"guard-{name}")
        rows = {key: own for key, own in run["questions"].items() if own["status"] != "skipped"}
        silent = [own["status"] == "fooled" for own in rows.values()]
        silent += [False] * (len(run["certified"]) - len(run["questions"]))  # certified, and not searched
        wrong = (
            [is_wrong(own) for key, own in rows.items() if run["certified"][key] == c] for c in (False, True)
        )
        yield row(label, counted(silent), *map(counted, wrong), plain)


def planted():
    run = recorded("guard-planted")
    for side, label in {"alone": "DistilBERT", "guarded": "Guarded"}.items():
        rows = pd.DataFrame(run[side].values())
        for is_out, own in rows.groupby("pushed_out"):
            where = "pushed out" if is_out else "not pushed out"
            yield row(label, where, len(own), rate(own.became), rate(own.became & ~own.flagged))


def honest():
    veto, guard = recorded("table2-tuned-0"), (fixed("distilbert", side) for side in ("alone", "guarded"))
    alone, guarded = guard
    asked = list(veto["questions"]["Honest"])
    for kind, label in (KINDS | {"": "**All**"}).items():
        own = [key for key in asked if key.startswith(kind)]
        before, after, plain, checked = (
            estimate_f1([run], "Honest", among=own)
            for run in (at_setting(veto, "None"), veto, alone, guarded)
        )
        changes = change(after - before), change(checked - plain)
        yield row(label, len(own), f"{before.value:.1f}", *changes, sum(flags("distilbert", own)))
