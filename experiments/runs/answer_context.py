"""Why does AddAnsCtx cost our readers 2 points, and Liu et al.'s 14? Other readings of their one sentence.

Usage: python -m experiments.runs.answer_context OUT.json

Each reading is scored on BERT-base, for 400 of AddSent's clean questions.
"""

import re
import sys
from dataclasses import replace

from mrc_lab import Example, records, score
from mrc_lab._runtime import storage
from mrc_lab.attacks.rules.attacks import without_answer
from mrc_lab.data import subsample
from mrc_lab.language import answer_sentence

from .retraining import BERT
from .sets import clean_questions, distinct_rows
from .setup import Setup

QUESTIONS = 400


def clause_without_answer(example: Example) -> str:
    """Their one example ends at a semicolon, and shows no tidying."""
    start, end = answer_sentence(example)
    gold = example.answers[0]
    before = example.context[start : gold.start].rpartition(";")[2]
    after = re.split(r"(?<=;)", example.context[gold.end : end])[0]
    return " ".join(f"{before} {after}".split()) or "."


def with_one_gold(examples: list[Example]) -> list[Example]:
    """As a set would be if each row kept only the answer that its text was made from."""
    return [replace(example, answers=example.answers[:1]) for example in examples]


def main(out: str) -> None:
    setup = Setup(progress=True)
    reader = setup.reader(BERT)
    made = {example: without_answer(example) for example in subsample(clean_questions(setup), QUESTIONS)}
    texts = {example: text for example, text in made.items() if text}
    sets = {
        "DEV": list(texts),
        "ours": [example.insert(text) for example, text in texts.items()],
        "in front": [example.insert(text, 0) for example, text in texts.items()],
        "clause": [example.insert(clause_without_answer(example)) for example in texts],
    }
    answers = setup.answers("all", reader, distinct_rows(sets))
    sets |= {"clean, one gold": with_one_gold(sets["DEV"]), "clause, one gold": with_one_gold(sets["clause"])}
    scores = records.scores({label: score(own, answers) for label, own in sets.items()})
    record = {"model": BERT} | records.provenance(reader, list(texts), seed=setup.seed)
    storage.write_record(out, "result", record | scores)


if __name__ == "__main__":
    main(sys.argv[1])
