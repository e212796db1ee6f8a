"""A black-box search over sentences. It needs nothing from a reader but its answers."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from pydantic import PositiveFloat, PositiveInt

from .._runtime.settings import Settings
from ..examples import Example, Prediction, random_for
from ..language import boundaries, choose_position
from ..metrics import harm
from ..perplexity import ATTACKERS_MODEL, surprise
from ..readers import BaseReader
from .base import Attack, StepCallback
from .chosen_answer import ChosenAnswer, answer_for, is_wholly_wrong, require_usable
from .results import Cost, Edit, is_success
from .rules.parsing import Parsed, parse
from .rules.variants import variants
from .search import PATIENCE

PRONOUN = re.compile(r"\s*(He|She|It|They|His|Her|Its|Their|This|These)\b")
WORD_OR_SIGN = re.compile(r"\w+|\S")
FLUENT = 5.6  # 99% of the sentences in training passages have a lower log-perplexity


def sentence_places(example: Example) -> list[int]:
    """A sentence in front of "He ..." would change who that is."""
    return [place for place in boundaries(example) if not PRONOUN.match(example.context, place)]


@dataclass
class Tried:
    """What is known so far of one example."""

    original: Example
    answer: str | None  # the chosen one
    candidates: Iterator[Example]
    queries_left: int
    cost: Cost = field(default_factory=Cost)
    best: Prediction | None = None
    best_rank: tuple[float, ...] = ()

    def offer(self, prediction: Prediction, log_perplexity: float) -> None:
        rank = (is_success(prediction, self.answer), -log_perplexity, *harm(prediction))
        if self.best is None or rank > self.best_rank:
            self.best = prediction
            self.best_rank = rank

    def edit(self) -> Edit:
        if self.best is None:
            return Edit(self.original, None)
        return Edit(self.original, self.best.example, self.cost, self.best, stage="query", answer=self.answer)


@dataclass(frozen=True, kw_only=True)
class QueryAttack(Settings, Attack):
    """The default attack's sentences, each new one at a new place, for at most `queries` answers.

    `length` counts words and punctuation marks. `position`, `answer`, `language_model` and `surprise_limit`
    are as in `SentenceAttack`.
    """

    name: ClassVar[str] = "queries"

    queries: PositiveInt = 32
    length: PositiveInt = 64
    position: Literal["random", "start", "end"] = "random"
    answer: ChosenAnswer = None
    language_model: str | None = ATTACKERS_MODEL
    surprise_limit: PositiveFloat = FLUENT

    def __post_init__(self) -> None:
        super().__post_init__()
        require_usable(self.answer)

    def unused(self) -> dict[str, str]:
        return {} if self.language_model else {"surprise_limit": "without a language_model"}

    @property
    def most_passes(self) -> int:
        return self.queries

    def edits(
        self,
        reader: BaseReader,
        examples: Sequence[Example],
        *,
        seed: int,
        on_step: StepCallback | None = None,
    ) -> Iterator[Edit]:
        searches = []
        for example, parsed in zip(examples, parse(examples), strict=True):
            answer = answer_for(self.answer, example)
            candidates: Iterator[Example] = iter(())
            if parsed and is_wholly_wrong(answer, example):
                candidates = self.candidates(parsed, answer, random_for(example, seed))
            searches.append(Tried(example, answer, candidates, self.queries))

        while searches:  # one query for each, in one batch
            asked = []
            for search in searches:
                if search.queries_left and (candidate := next(search.candidates, None)):
                    asked.append((search, candidate))
                else:
                    yield search.edit()
            searches = [search for search, _ in asked]
            predictions = reader.predict([candidate for _, candidate in asked])
            for search, prediction in zip(searches, predictions, strict=True):
                self.record(search, prediction, reader)

    def candidates(self, parsed: Parsed, answer: str | None, rng: random.Random) -> Iterator[Example]:
        """The first sentences go at the passage's start, where they most often succeed."""
        example = parsed.example
        places = sentence_places(example)
        seen = set()
        for number in range(self.queries):
            for sentence in variants(parsed, rng, answer):
                if self.position != "random":
                    position = choose_position(example, self.position, rng)
                else:
                    position = rng.choice(places) if number else places[0]
                fits = len(WORD_OR_SIGN.findall(sentence.text)) <= self.length
                if fits and (sentence.text, position) not in seen:
                    seen.add((sentence.text, position))
                    yield example.insert(sentence.text, position, attack=self.name)

    def record(self, search: Tried, prediction: Prediction, reader: BaseReader) -> None:
        search.cost.forward += 1
        search.queries_left -= 1
        log_perplexity = 0.0
        if is_success(prediction, search.answer):
            assert prediction.example.insertion is not None
            if self.language_model:
                texts = [prediction.example.insertion.text]
                [log_perplexity] = surprise(texts, self.language_model, device=reader.device)
            is_fluent = log_perplexity <= self.surprise_limit
            search.queries_left = 0 if is_fluent else min(search.queries_left, PATIENCE)
        search.offer(prediction, log_perplexity)
