"""Which examples the rules accept, and the parse of their question and answer sentence."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ...examples import Example
from ...language import WORD, answer_sentence, spacy_model, wordnet
from .words import ENGLISH

# spaCy's Token, and its Doc or Span. Any, because spaCy is imported only when it is needed.
Token: TypeAlias = Any
Tokens: TypeAlias = Any

MAX_CHARACTERS = 1500  # of a question or a sentence; anything longer is not prose
BATCH = 64
QUESTION_END = re.compile(r"((?<![A-Z])\.|[?>/ ])+$")  # spares the stop of "U.S."


@dataclass(frozen=True)
class Parsed:
    """`answer` is the first gold answer's tokens, within the parse of its sentence."""

    example: Example
    question: Tokens
    answer: Tokens


def sense_of(noun: Token) -> str | None:
    """WordNet's broad class for the noun's commonest sense: "animal", "artifact", "act" ..."""
    senses = wordnet().synsets(noun.lemma_.lower(), "n") if noun.pos_ == "NOUN" else []
    return str(senses[0].lexname()).removeprefix("noun.") if senses else None


def usable(example: Example) -> bool:
    """Whether there is a gold answer, and the question and its answer sentence look like English prose."""
    if not example.answers:
        return False
    start, end = answer_sentence(example)
    texts = " ".join(example.question.split()), example.context[start:end]
    if not looks_english(texts):
        warnings.warn(
            "The rule-made attacks are for English, and skip text in other languages.", stacklevel=1
        )
        return False
    return max(map(len, texts)) <= MAX_CHARACTERS


def looks_english(texts: Sequence[str]) -> bool:
    for text in texts:
        latin = sum(letter.isalpha() and letter.isascii() for letter in text)
        if latin <= 0.7 * sum(map(str.isalpha, text)):
            return False
    return not ENGLISH.isdisjoint(WORD.findall(" ".join(texts).lower()))


def parse(examples: Sequence[Example]) -> Iterator[Parsed | None]:
    """One result for each example, in order. The rest of the passage is never parsed."""
    for first in range(0, len(examples), BATCH):
        batch = [(e, answer_sentence(e) if usable(e) else None) for e in examples[first : first + BATCH]]
        texts = []
        for example, span in batch:
            if span:
                question = QUESTION_END.sub("", " ".join(example.question.split())) + " ?"
                texts += [question, example.context[span[0] : span[1]].rstrip()]
        docs = iter(spacy_model().pipe(texts))
        for example, span in batch:
            if span is None:
                yield None
                continue
            question, sentence, gold = next(docs), next(docs), example.answers[0]
            end = min(gold.end - span[0], len(sentence.text))
            answer = sentence.char_span(gold.start - span[0], end, alignment_mode="expand")
            yield Parsed(example, question, answer) if answer else None
