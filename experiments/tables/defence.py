"""The default defence's tables."""

from . import rows
from .estimates import at_setting, by_set, estimate_f1, is_recorded, minus, recorded
from .rows import NAMES, SETS, counted, row, statuses


def untouched(part="tuned-0", among=None):
    return by_set(at_setting(recorded(f"table2-{part}"), "None"), among=among)


def veto_change(*names, setting=None):
    """From the untouched reader, on the questions that all these runs share."""
    runs = list(map(recorded, names))
    among = min((run["questions"]["DEV"] for run in runs), key=len)
    changed = [at_setting(run, setting) if setting else run for run in runs]
    return minus(by_set(*changed, among=among), by_set(at_setting(runs[0], "None"), among=among))


def defence():
    before, asked = untouched(), recorded("table2-tuned-0")["questions"]
    changes = [veto_change("table2-tuned-0", setting=setting) for setting in (None, "retrained")]
    for label in (*SETS[:2], "AS mean", *SETS[2:]):
        n = f"{len(asked[label]):,}" if label in asked else ""
        yield row(NAMES[label], n, f"{before[label]:.1f}", *(f"{own[label]:+.1f}" for own in changes))


SEEDS = [name for name in (f"table2-tuned-{seed}" for seed in range(3)) if is_recorded(name)]
READERS = {"tuned-0": "DistilBERT", "bert-base-tuned": "BERT-base", "roberta-tuned": "RoBERTa"}
READERS |= {"drqa-tuned": "The small DrQA"}


def own_change(run, label):
    """On a set with questions of its own."""
    after, before = (
        estimate_f1([own], label, among=run["questions"][label]) for own in (run, at_setting(run, "None"))
    )
    return after - before


def seeds():
    for name in SEEDS:
        run = recorded(name)
        changes = [f"{own_change(run, label):+.1f}" for label in ("DEV", "AS worst")]
        changes[1:1] = (rows.change(own_change(run, label)) for label in ("Counterparts", "Honest"))
        yield row(run["settings"]["seed"], f"{run['history'][-1]['margin']:g}", *changes)


def other_runs():
    def line(label, margin, before, change):
        cells = [cell for own in SETS[:2] for cell in (f"{before[own].value:.1f}", f"{change[own]:+.1f}")]
        return row(label, f"{len(change['DEV'].questions):,}", margin, *cells)

    def vetoed(label, name):
        run = recorded(name)
        before = by_set(at_setting(run, "None"))
        margin = run.get("margin") or run["history"][-1]["margin"]
        return line(label, f"{margin:g}", before, veto_change(name))

    yield vetoed("DistilBERT, with no rule-made text", "veto-addsent-no-rules")
    yield from (vetoed(label, f"table2-{part}") for part, label in list(READERS.items())[1:])
    control = by_set(recorded("table2-bert-base-control"))
    before = untouched("bert-base-tuned", among=control["DEV"].questions)
    yield line("BERT-base's clean control", "", before, minus(control, before))


def veto_curve():
    for point in recorded("table2-tuned-0")["history"][-1]["curve"][:-1]:
        held_out = f"{point['clean_change']:+.1f}", point["clean_changed"]
        tested = veto_change("table2-tuned-0", setting=str(point["margin"]))
        yield row(f"{point['margin']:g}", *held_out, *(f"{tested[label]:+.1f}" for label in SETS[:2]))


def veto_texts():
    for part in ("unread", "tries", "descent"):
        run, change = recorded(f"texts-{part}"), veto_change(f"texts-{part}")
        cost = run["settings"]["attacked"], f"{run['hardening']['cpu_seconds'] / 60:.1f}"
        changes = (f"{change[label]:+.1f}" for label in ("DEV", "AS-gen"))
        yield row(f"`{part}`", *cost, *changes, counted(statuses(run["fresh"])))
