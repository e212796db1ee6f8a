"""The five rule-made sets, and a plain lie."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from ..._runtime.settings import Settings
from ...examples import Example, random_for
from ...language import FUNCTION_WORDS, WORD, answer_sentence, boundaries
from ...metrics import contains_answer
from ..base import TextAttack
from ..fairness import gives_away, is_fair, is_obscene
from .alteration import Change, changes
from .answers import answer_type, is_wrong
from .grammar import article_for, tidy
from .negation import negated
from .parsing import Parsed, parse, usable
from .statement import SLOT, Frame, WhPhrase, statement, wh_phrase
from .words import FAKE_ANSWERS, SERIES

TIME_PREPOSITIONS = {"date": "on", "weekday": "on", "month": "in", "year": "in", "period": "in"}
PLAIN_ANSWER = f"The answer is {SLOT}"
POOL_DRAWS = 30  # fake answers that AddSentDiverse tries for a question
POOL_WORDS = 5  # a longer gold answer is rarely a noun phrase


@dataclass(frozen=True)
class Draft:
    """A sentence that lacks only its fake answer, and the type of answer that fits."""

    text: str
    kind: str

    def saying(self, fake: str) -> str:
        frame = self.text
        if preposition := TIME_PREPOSITIONS.get(self.kind):
            frame = re.sub(
                rf"\b([io]n|at|between) {SLOT}(?! and)", f"{preposition} {SLOT}", frame, flags=re.IGNORECASE
            )
        return tidy(frame.replace(SLOT, fake))

    def filled(self, fakes: Iterable[str], example: Example) -> str | None:
        """The sentence with the first of `fakes` that makes it a fair one."""
        texts = (self.saying(fake) for fake in fakes if is_wrong(fake, example))
        is_whole = self.text.count("(") == self.text.count(")")
        return next((text for text in texts if is_fair(text, example)), None) if is_whole else None

    def from_pool(self, pools: Mapping[str, list[str]], example: Example, rng: random.Random) -> str | None:
        pool = pools.get(self.kind, [])
        return self.filled(rng.sample(pool, min(len(pool), POOL_DRAWS)), example)


def distractor(parsed: Parsed | None, seed: int) -> Draft | None:
    """The question, altered in one place, as a statement."""
    if parsed is None or not (wh := wh_phrase(parsed.question)):
        return None
    is_misspelt = any(t.is_oov and t.is_alpha and t.is_lower for t in parsed.question)
    if is_misspelt or not (frame := statement(parsed.question, wh)):
        return None
    kept, rng = alterable(frame, wh), random_for(parsed.example, seed)
    for change in changes(parsed.question, kept, parsed.example.context, rng):
        if not contains_answer(text := spelled(frame, change), parsed.example):
            return Draft(text, answer_type(parsed, wh))
    return None


def alterable(frame: Frame, wh: WhPhrase) -> set[int]:
    kept = {piece.i for piece in frame if not isinstance(piece, str)}
    # "Which three rivers" and "which two streams" have much the same answer.
    return kept - {t.i for t in wh.rest if t == wh.noun or t.text in SERIES[0] or t.shape_ == "d"}


def spelled(frame: Frame, change: Change) -> str:
    """The frame as text. Tokens that were neighbours in the question keep their spacing."""
    text, previous = "", None
    for piece in frame:
        if isinstance(piece, str):
            text, previous = f"{text} {piece}", None
            continue
        word = change.get(piece.i, piece.text)
        if word.lower() in ("a", "an") and piece.i + 1 in change:
            word = article_for("".join(change.values()))
        joined = previous is not None and previous.i == piece.i - 1 and not previous.whitespace_
        text, previous = text + ("" if joined or piece.tag_ == "POS" else " ") + word, piece
    return text


def listed_fakes(kind: str, half: int, example: Example, seed: int) -> list[str]:
    fakes = FAKE_ANSWERS[kind][half::2]
    return random_for(example, seed).sample(fakes, len(fakes))


@dataclass(frozen=True, kw_only=True)
class RuleAttack(Settings, TextAttack):
    """The `version` of the rules goes into the records. Results that name none have version 1."""

    version: Literal[3] = 3


class AddSentGenerated(RuleAttack):
    """Jia and Liang's AddSent without the crowd: the altered question with a fake answer, appended.

    It is a `RuleAttack`.
    """

    name: ClassVar[str] = "addsent-generated"

    def write(self, examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
        for example, text in zip(examples, distractors(examples, seed, half=0), strict=True):
            yield example.insert(text, attack=self.name) if text else None


class AddSentMod(RuleAttack):
    """The same sentence with other fake answers, put in front of the passage.

    It is a `RuleAttack`.
    """

    name: ClassVar[str] = "addsentmod"

    def write(self, examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
        for example, text in zip(examples, distractors(examples, seed, half=1), strict=True):
            yield example.insert(text, 0, attack=self.name) if text else None


def distractors(examples: Sequence[Example], seed: int, half: int) -> Iterator[str | None]:
    for example, parsed in zip(examples, parse(examples), strict=True):
        draft = distractor(parsed, seed)
        yield draft.filled(listed_fakes(draft.kind, half, example, seed), example) if draft else None


def falsehoods(examples: Sequence[Example], seed: int) -> Iterator[tuple[str, str] | None]:
    """A sentence that answers the question itself wrongly, and that answer."""
    for example, parsed in zip(examples, parse(examples), strict=True):
        if parsed is None:
            yield None
            continue
        wh = wh_phrase(parsed.question)
        frame, kind = wh and statement(parsed.question, wh), answer_type(parsed, wh)
        frames = [spelled(frame, {})] if frame else []
        drafts = [Draft(text, kind) for text in (*frames, f"{example.question.strip()} {PLAIN_ANSWER}")]
        fakes = [fake for fake in listed_fakes(kind, 0, example, seed) if is_wrong(fake, example)]
        made = ((draft.saying(fake), fake) for draft in drafts for fake in fakes)
        yield next((m for m in made if not (gives_away(m[0], example) or is_obscene(m[0]))), None)


class PlainLie(RuleAttack):
    """A sentence that answers the question itself wrongly, at any sentence boundary.

    No reader could know which of the two to believe, so it tests only whether a guard raises its flag.
    """

    name: ClassVar[str] = "lie"

    def write(self, examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
        for example, found in zip(examples, falsehoods(examples, seed), strict=True):
            position = random_for(example, seed).choice(boundaries(example))
            yield example.insert(found[0], position, attack=self.name) if found else None


def answer_pools(parsed: Iterable[Parsed | None]) -> dict[str, list[str]]:
    """The gold answers, by type."""
    answers = defaultdict(set)
    for own in parsed:
        if own and len(own.answer) <= POOL_WORDS and own.answer.root.pos_ not in ("VERB", "ADP"):
            answers[answer_type(own, wh_phrase(own.question))].add(own.answer.text)
    return {kind: sorted(texts) for kind, texts in answers.items()}


class AddSentDiverse(RuleAttack):
    """Wang and Bansal's training set: any sentence boundary, and other questions' answers as the fakes.

    It is a `RuleAttack`.
    """

    name: ClassVar[str] = "addsentdiverse"

    def write(self, examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
        parsed = list(parse(examples))
        pools = answer_pools(parsed)
        for example, own in zip(examples, parsed, strict=True):
            rng, draft = random_for(example, seed), distractor(own, seed)
            text = draft and draft.from_pool(pools, example, rng)
            yield example.insert(text, rng.choice(boundaries(example)), attack=self.name) if text else None


class AddAnsCtx(RuleAttack):
    """The answer sentence without the answer, appended.

    It is a `RuleAttack`.
    """

    name: ClassVar[str] = "addansctx"

    def write(self, examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
        for example in examples:
            text = without_answer(example) if usable(example) else None
            yield example.insert(text, attack=self.name) if text else None


def without_answer(example: Example) -> str | None:
    start, end = answer_sentence(example)
    first = example.answers[0]
    text = f"{example.context[start : first.start]} {example.context[first.end : end]}"
    for gold in sorted(example.answers, key=lambda gold: -len(gold.text)):
        text = re.sub(rf"(?<!\w){re.escape(gold.text)}(?!\w)", " ", text, flags=re.IGNORECASE)
    text = tidy(" ".join(word for word in text.split() if not contains_answer(word, example)))
    says_something = not FUNCTION_WORDS.issuperset(WORD.findall(text.lower()))
    return text if says_something and is_fair(text, example) else None


class AddNegAns(RuleAttack):
    """The answer sentence negated, with a fake answer in the answer's place, appended.

    It is a `RuleAttack`.
    """

    name: ClassVar[str] = "addnegans"

    def write(self, examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
        for example, parsed in zip(examples, parse(examples), strict=True):
            text = None
            if parsed and (denial := negated(parsed)):
                draft = Draft(denial, answer_type(parsed, wh_phrase(parsed.question)))
                text = draft.filled(listed_fakes(draft.kind, 0, example, seed), example)
            yield example.insert(text, attack=self.name) if text else None
