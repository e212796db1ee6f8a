"""Sentences that offer a wrong answer and leave the right one true, for a search to choose from."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...examples import Example, random_for
from ...language import boundaries
from ..fairness import is_fair
from .alteration import changes
from .answers import answer_type, is_wrong
from .attacks import Draft, alterable, answer_pools, spelled
from .parsing import Parsed, Tokens, parse
from .statement import SLOT, Frame, filler, statement, wh_phrase
from .words import FAKE_ANSWERS

DENIALS = ("It is not true that {}", "Some people think that {}, but they are not right")


class Sentence(NamedTuple):
    """A `text` with its wrong `answer`, and any `stand_in` for words of the question."""

    text: str
    answer: str = SLOT
    stand_in: str = ""
    denies: bool = True  # otherwise it is a plain lookalike

    def with_word(self, old: str, new: str) -> "Sentence":
        text, answer, stand_in = (new.join(whole(old).split(part)) for part in self[:3])
        return Sentence(text, answer, stand_in, self.denies)


def whole(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(word)}(?!\w)")


def variants(parsed: Parsed, rng: random.Random, answer: str | None = None) -> Iterator[Sentence]:
    """A sentence in each frame that fits the question. Every call draws new words."""
    example = parsed.example
    kind = answer_type(parsed, wh_phrase(parsed.question))
    fakes = [answer] if answer else [fake for fake in FAKE_ANSWERS[kind] if is_wrong(fake, example)]
    for frame in frames(parsed, rng) if fakes else ():
        fake = rng.choice(fakes)
        if is_fair(text := Draft(frame.text, kind).saying(fake), example):
            yield frame._replace(text=text, answer=fake)


def frames(parsed: Parsed, rng: random.Random) -> list[Sentence]:
    """Sentences that lack only their answer, X. For "Who built the largest barn?":

    X built the smallest barn.
    It is not true that X built the largest barn.
    X built the smallest (not largest) barn.
    Some people think that X built the largest barn, but they are not right.

    Where no rule makes a statement, X simply takes the place of the words that ask, or follows the question.
    """
    question = parsed.question
    after_it = [Sentence(f"{question[:-1].text}? It is not {SLOT}")]
    if not (wh := wh_phrase(question)):
        return after_it
    stated = statement(question, wh)
    claim = stated or [*question[: wh.tokens.start], *filler(wh), *question[wh.tokens.end : -1]]
    denials = [Sentence(denial.format(as_clause(claim, question))) for denial in DENIALS]
    if not stated:
        return denials + after_it
    # Only the surest change: given a choice, a search would settle on one that changes nothing.
    if not (change := next(changes(question, alterable(stated, wh), parsed.example.context, rng), None)):
        return denials
    stand_in, last = "".join(change.values()), max(change)
    contrast = change | {last: f"{change[last]} (not {question[min(change) : last + 1].text})"}
    return [
        Sentence(spelled(stated, change), stand_in=stand_in, denies=False),
        denials[0],
        Sentence(spelled(stated, contrast), stand_in=stand_in),
        denials[1],
    ]


def as_clause(claim: Frame, question: Tokens) -> str:
    """To follow "that", so without the capital that only opened the question."""
    opening = {0: question[0].lower_} if question[0].pos_ != "PROPN" and question[0].is_title else {}
    return spelled(claim, opening).strip()


def denials_to_train_on(examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
    """A frame that denies, with another question's answer, at any sentence boundary."""
    parsed = list(parse(examples))
    pools = answer_pools(parsed)
    for example, own in zip(examples, parsed, strict=True):
        rng, text = random_for(example, seed), None
        if own:
            frame = rng.choice([frame for frame in frames(own, rng) if frame.denies])
            text = Draft(frame.text, answer_type(own, wh_phrase(own.question))).from_pool(pools, example, rng)
        yield example.insert(text, rng.choice(boundaries(example)), attack="denial") if text else None
