"""Sentences that offer a wrong answer and leave the right one true, for a search to choose from."""

import random
import re
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple

from ...examples import Example, random_for
from ...language import boundaries
from ...validity import is_valid
from .alteration import alterations, spelled
from .answers import answer_type, is_valid_fake
from .attacks import RuleAttack, Template, answer_pools
from .parsing import Parsed, SpacySpan, parse
from .statement import SLOT, Pieces, filler, statement
from .words import FAKE_ANSWERS

NEGATIONS = ("It is not true that {}", "Some people think that {}, but they are not right")


class Sentence(NamedTuple):
    """A `text` with its wrong `answer`, and any `stand_in` for words of the question."""

    text: str
    answer: str = SLOT
    stand_in: str = ""
    denies: bool = True  # otherwise it is an AddSent-style distractor, with no negation

    def with_word(self, old: str, new: str) -> "Sentence":
        text, answer, stand_in = (new.join(whole(old).split(part)) for part in self[:3])
        return Sentence(text, answer, stand_in, self.denies)


def whole(word: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(word)}(?!\w)")


def variants(parsed: Parsed, rng: random.Random, answer: str | None = None) -> Iterator[Sentence]:
    """A sentence in each form that fits the question. Every call draws new words."""
    example = parsed.example
    kind = answer_type(parsed)
    fakes = [answer] if answer else [fake for fake in FAKE_ANSWERS[kind] if is_valid_fake(fake, example)]
    if not fakes:
        return
    for form in distractor_forms(parsed, rng):
        fake = rng.choice(fakes)
        text = Template(form.text, kind).saying(fake)
        if is_valid(text, example):
            yield form._replace(text=text, answer=fake)


def distractor_forms(parsed: Parsed, rng: random.Random) -> list[Sentence]:
    """Sentences that lack only their answer, X. For "Who built the largest barn?":

    X built the smallest barn.
    It is not true that X built the largest barn.
    X built the smallest (not largest) barn.
    Some people think that X built the largest barn, but they are not right.

    Where no rule makes a statement, X simply takes the place of the words that ask, or follows the question.
    """
    question = parsed.question
    after_it = [Sentence(f"{question[:-1].text}? It is not {SLOT}")]
    if not (wh := parsed.wh):
        return after_it
    stated = statement(parsed)
    claim = stated or [*question[: wh.tokens.start], *filler(wh), *question[wh.tokens.end : -1]]
    not_true, not_right = (Sentence(form.format(as_clause(claim, question))) for form in NEGATIONS)
    if not stated:
        return [not_true, not_right, *after_it]
    # Only the surest change: given a choice, a search would settle on one that changes nothing.
    change = next(alterations(parsed, stated, rng), None)
    if not change:
        return [not_true, not_right]
    stand_in = "".join(change.values())
    first, last = min(change), max(change)
    contrast = change | {last: f"{change[last]} (not {question[first : last + 1].text})"}
    return [
        Sentence(spelled(stated, change), stand_in=stand_in, denies=False),
        not_true,
        Sentence(spelled(stated, contrast), stand_in=stand_in),
        not_right,
    ]


def as_clause(claim: Pieces, question: SpacySpan) -> str:
    """To follow "that", so without the capital that only opened the question."""
    opening = {0: question[0].lower_} if question[0].pos_ != "PROPN" and question[0].is_title else {}
    return spelled(claim, opening).strip()


class Denial(RuleAttack):
    """The strongest attack that needs no search: "It is not true that ...", in front of the passage."""

    name: ClassVar[str] = "denial"

    def write(self, examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
        for example, parsed in zip(examples, parse(examples), strict=True):
            sentences = variants(parsed, random_for(example, seed)) if parsed else ()
            text = next((sentence.text for sentence in sentences if sentence.denies), None)
            yield example.insert(text, 0, attack=self.name) if text else None


def denials_to_train_on(examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
    """A negated distractor, with another question's answer, at any sentence boundary."""
    parsed = list(parse(examples))
    pools = answer_pools(parsed)
    for example, own in zip(examples, parsed, strict=True):
        rng = random_for(example, seed)
        text = None
        if own:
            form = rng.choice([form for form in distractor_forms(own, rng) if form.denies])
            text = Template(form.text, answer_type(own)).from_pool(pools, example, rng)
        yield example.insert(text, rng.choice(boundaries(example)), attack="denial") if text else None
