"""Attacks that write one framed sentence, and never consult the reader."""

import random
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from ...examples import Example, random_for
from ...readers import BaseReader
from ..base import Attack
from ..results import Edit
from .answers import answer_type
from .attacks import RuleAttack, Template
from .denials import denying_forms
from .frames import HELD_OUT, ONLY_FOR_TESTING, Writer, family_of, in_order_of_success, sentence_places
from .parsing import Parsed, parse
from .words import FAKE_ANSWERS


class OneSentence(RuleAttack):
    """Its `sentence` goes as early in the passage as one may."""

    @abstractmethod
    def sentence(self, parsed: Parsed, rng: random.Random) -> str | None: ...

    def write(self, examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
        for example, parsed in zip(examples, parse(examples), strict=True):
            text = self.sentence(parsed, random_for(example, seed)) if parsed else None
            yield example.insert(text, sentence_places(example)[0], attack=self.name) if text else None

    def edits(self, reader: BaseReader | None, examples: Sequence[Example], **options: Any) -> Iterator[Edit]:
        for edit in super().edits(reader, examples, **options):
            insertion = edit.example.insertion if edit.example else None
            yield replace(edit, family=family_of(insertion.text)) if insertion else edit


class Denial(OneSentence):
    """The baseline that needs no search: "It is not true that ...", in front of the passage.

    It takes a listed answer, and a claim that may be garbled. With one try, each of those succeeds more often
    than the default attack's more careful choice.
    """

    name: ClassVar[str] = "denial"

    def sentence(self, parsed: Parsed, rng: random.Random) -> str | None:
        kind = answer_type(parsed)
        template = Template(denying_forms(parsed, rng)[0], kind, denies=True)
        return template.filled(rng.sample(FAKE_ANSWERS[kind], len(FAKE_ANSWERS[kind])), parsed.example)


class HeldOutSentence(OneSentence):
    """A static test set in the families that no defence here was trained or tuned on."""

    name: ClassVar[str] = "held-out-static"

    def sentence(self, parsed: Parsed, rng: random.Random) -> str | None:
        writer = Writer(parsed, rng)
        frames = in_order_of_success([rng.choice(HELD_OUT)], rng)  # each family as often
        return next((sentence.text for sentence in writer.sentences(frames)), None)

    def for_training(self) -> Attack:
        raise ValueError(ONLY_FOR_TESTING)
