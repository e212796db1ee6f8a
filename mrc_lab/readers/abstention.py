"""Whether a checkpoint was trained to abstain. Its files do not say, so its name must, or its answers."""

import re

from ..examples import Example
from .base import BaseReader
from .huggingface import HuggingFaceReader

SQUAD_2 = re.compile(r"squad[-_.]?v?2(?!\d)", re.IGNORECASE)
PASSAGE = "The mill at Orby was built in 1840 by Ann Reed. It ground barley until a flood closed it."
ANSWERED = {"When was the mill at Orby built?": "1840", "Who built the mill at Orby?": "Ann Reed"}
# Each is tempted by a span. A reader that always answers takes it.
NEAR_MISSES = (
    "When was the church at Denholm built?",
    "Who demolished the bridge at Orby?",
    "Who was the mayor of Orby in 1902?",
    "What did the bakery sell after the fire?",
)


def shows_abstention(reader: BaseReader, name: str = "") -> bool:
    if not isinstance(reader, HuggingFaceReader):
        return False
    if SQUAD_2.search(name):
        return True

    def answers(questions: list[str]) -> list[str]:
        return [p.text for p in reader.predict([Example(q, q, PASSAGE) for q in questions])]

    before = reader.abstains
    reader.abstains = True
    refusals = answers(list(NEAR_MISSES)).count("")
    found = refusals >= len(NEAR_MISSES) - 1 and answers(list(ANSWERED)) == list(ANSWERED.values())
    reader.abstains = before
    return found


def override_abstention(reader: BaseReader, abstains: bool | None) -> None:
    if abstains and not isinstance(getattr(reader, "untouched", reader), HuggingFaceReader):
        raise ValueError("Only an extractive Hugging Face model can be told to abstain.")
    if abstains is not None:
        reader.abstains = abstains
