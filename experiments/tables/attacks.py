"""The benchmark's tables."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from ..runs.benchmark import BENCHMARK
from .cells import Line, counted, rate, successes
from .results import recorded

ATTACKS = {  # a label, and what it needs of the reader
    "sentence": ("The default", "Gradients"),
    "chance": ("The default, with chance for gradients", "Probabilities"),
    "chosen": ("The default, to a chosen answer", "Gradients"),
    "tuned": ("The tuned attack", "Gradients"),
    "paper": ("The paper's attack", "Gradients"),
    "queries": ("The black-box attack", "Answers"),
    "denial": ("One negated distractor", "Nothing"),
    "addsentmod": ("One AddSent-style distractor", "Nothing"),
}
DEFAULT_ATTACK_RUNS = {
    "benchmark-sentence": ("DistilBERT", "Gradients"),
    "benchmark-chance": ("DistilBERT", "Chance"),
    "fresh-sentence": ("DistilBERT, hardened", "Gradients"),
    "fresh-chance": ("DistilBERT, hardened", "Chance"),
}


def attacked_questions(name: str) -> pd.DataFrame:
    """Those that the reader had right. `unfiltered` says if a text fooled it and passed the filter."""
    questions = pd.DataFrame(recorded(f"benchmark-{name}")["questions"].values())
    questions = questions.query("status != 'already_wrong'")
    return questions.assign(fooled=questions.status == "fooled", unfiltered=questions.passes_filter.eq(True))


def mean_passes(questions: pd.DataFrame) -> float:
    """A cost that is the same on every machine."""
    return (questions.forward + questions.backward).mean()


def benchmark() -> Iterator[Line]:
    for name, (label, access) in ATTACKS.items():
        questions = attacked_questions(name)
        yield [
            label,
            f"`{BENCHMARK[name].method.name}`",
            access,
            counted(questions.fooled),
            rate(questions.unfiltered),
            f"{mean_passes(questions):.1f}",
            f"{recorded(f'benchmark-{name}')['summary']['fooled_a_second']:.3g}",
        ]


def times_the_papers_speed() -> str:
    """In successes a second. The interval comes from the paper's success rate, the least certain part."""
    ours, papers = (recorded(f"benchmark-{name}")["summary"] for name in ("sentence", "paper"))
    ratio = ours["fooled_a_second"] / papers["fooled_a_second"]
    success = 100 * papers["fooled"] / papers["n"]
    high, low = (ratio * success / bound for bound in papers["fooled_interval"])
    return f"{ratio:.0f} ({low:.0f} to {high:.0f}) times"


def stages() -> Iterator[Line]:
    for name, labels in DEFAULT_ATTACK_RUNS.items():
        questions = recorded(name)["questions"]
        by_stage = Counter(own["stage"] for own in questions.values() if own["status"] == "fooled")
        ungrammatical = by_stage["try"] + by_stage["descent"]
        yield [*labels, counted(successes(questions)), by_stage["sentence"], by_stage["swap"], ungrammatical]


def stopping() -> Iterator[Line]:
    questions = pd.json_normalize(list(recorded("stopping-paper")["questions"].values()))
    for rule in ("literal", "shifted", "shifted or flat"):
        steps = questions.groupby(["lambda_q", "lambda_a"])[f"{rule}.steps"].mean()
        fooled = [
            f"{questions[f'{rule}.{key}'].sum()} of {len(questions)}" for key in ("soft_fooled", "fooled")
        ]
        yield [rule.capitalize(), *(f"{mean:.0f}" for mean in steps), *fooled]
