"""Which examples the rules accept, and the parse of their question and answer sentence."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, TypeAlias

from ...examples import Example
from ...language import WH_WORDS, WORD, answer_sentence, spacy_model, wordnet
from .words import AUXILIARIES, DO, ENGLISH

# A word of a parse, and a run of them or a whole Doc. Any, because spaCy is imported only when it is needed.
SpacyToken: TypeAlias = Any
SpacySpan: TypeAlias = Any

LONGEST_PROSE = 1500  # characters of a question or a sentence
PARSED_AT_ONCE = 64
APPROXIMATELY = ("approximately", "roughly", "about", "around")
QUESTION_END = re.compile(r"((?<![A-Z])\.|[?>/ ])+$")  # spares the stop of "U.S."


@dataclass(frozen=True)
class WhPhrase:
    """The part of a question that asks: in "At which two ports did it stop?", "which two ports"."""

    tokens: SpacySpan
    word: str  # "who", "what", "how many", "how long" ...
    rest: SpacySpan  # the tokens after `word`
    noun: SpacyToken | None  # the head of `rest`
    start: int  # where the phrase starts, with any preposition before it
    fronted: bool


@dataclass(frozen=True)
class Parsed:
    """`answer` is the first gold answer's tokens, within the parse of its sentence."""

    example: Example
    question: SpacySpan
    answer: SpacySpan

    @cached_property
    def wh(self) -> WhPhrase | None:
        return wh_phrase(self.question)


def sense_of(noun: SpacyToken) -> str | None:
    """WordNet's broad class for the noun's commonest sense: "animal", "artifact", "act" ..."""
    senses = wordnet().synsets(noun.lemma_.lower(), "n") if noun.pos_ == "NOUN" else []
    return str(senses[0].lexname()).removeprefix("noun.") if senses else None


def usable(example: Example) -> bool:
    """Whether there is a gold answer, and the question and its answer sentence look like English prose."""
    if not example.answers:
        return False
    texts = [" ".join(example.question.split()), example.context[slice(*answer_sentence(example))]]
    if not looks_english(texts):
        warnings.warn(
            "The rule-made attacks are for English, and skip text in other languages.", stacklevel=1
        )
        return False
    return max(map(len, texts)) <= LONGEST_PROSE


def looks_english(texts: Sequence[str]) -> bool:
    for text in texts:
        latin = sum(letter.isalpha() and letter.isascii() for letter in text)
        if latin <= 0.7 * sum(map(str.isalpha, text)):
            return False
    return not ENGLISH.isdisjoint(WORD.findall(" ".join(texts).lower()))


def parse(examples: Sequence[Example]) -> Iterator[Parsed | None]:
    """One result for each example, in order. The rest of the passage is never parsed."""
    for first in range(0, len(examples), PARSED_AT_ONCE):
        batch = examples[first : first + PARSED_AT_ONCE]
        pairs = [question_and_sentence(example) if usable(example) else [] for example in batch]
        docs = iter(spacy_model().pipe([text for pair in pairs for text in pair]))
        for example, pair in zip(batch, pairs, strict=True):
            yield with_answer_tokens(example, next(docs), next(docs)) if pair else None


def question_and_sentence(example: Example) -> list[str]:
    question = QUESTION_END.sub("", " ".join(example.question.split())) + " ?"
    return [question, example.context[slice(*answer_sentence(example))].rstrip()]


def with_answer_tokens(example: Example, question: SpacySpan, sentence: SpacySpan) -> Parsed | None:
    start = example.answers[0].start - answer_sentence(example)[0]
    end = min(start + len(example.answers[0].text), len(sentence.text))
    answer = sentence.char_span(start, end, alignment_mode="expand")
    return Parsed(example, question, answer) if answer else None


def wh_phrase(question: SpacySpan) -> WhPhrase | None:
    if (wh := asking_word(question)) is None:
        return None
    is_two_words = wh.lower_ == "how" and wh.nbor().tag_ in ("JJ", "RB")
    after = wh.i + (2 if is_two_words else 1)
    end = main_verb_after(question, after)
    fronted = end is not None and (opens_clause(wh) or question[end].lower_ in DO)
    if end is None or not fronted:
        end = noun_phrase_end(question, after)
    while fronted and end > after and question[end - 1].pos_ == "ADV":
        end -= 1
    if question[end : end + 1].text == "else":
        end += 1
    rest = question[after + 1 if question[after].lower_ == "else" else after : end]
    word = question[wh.i : after].text.lower()
    return WhPhrase(question[wh.i : end], word, rest, head_noun(rest), phrase_start(wh), fronted)


def asking_word(question: SpacySpan) -> SpacyToken | None:
    """The wh-word that asks. "When the war ended, who ruled?" asks who, and "the king who ruled" nothing."""
    found = [token for token in question if token.lower_ in WH_WORDS]
    asking = [t for t in found if t.i == 0 or t.lower_ in ("what", "how") or t.head.dep_ != "relcl"]
    if len(found) > 1 and question[0].lower_ == "when" and question[1].lower_ not in AUXILIARIES:
        asking = asking[1:] or found[-1:]
    if not asking and question[0].tag_ in ("IN", "VBG"):  # an opening phrase misleads the parser
        asking = [token for token in found if opens_clause(token)]
    return asking[0] if asking else None


def phrase_start(wh: SpacyToken) -> int:
    """Up to two words may lead in to the wh-word: "in roughly which year"."""
    for token in reversed(wh.doc[: wh.i][-2:]):
        if token.tag_ not in ("IN", "TO") and token.lower_ not in APPROXIMATELY:
            return token.i + 1
    return max(wh.i - 2, 0)


def opens_clause(wh: SpacyToken) -> bool:
    return phrase_start(wh) == 0 or wh.doc[phrase_start(wh) - 1].text == ","


def head_noun(words: SpacySpan) -> SpacyToken | None:
    """The last noun before any preposition. Failing that the last word there, as in "which one of"."""
    opening = list(takewhile(lambda token: token.pos_ not in ("ADP", "PRON"), words))
    nouns = [token for token in opening if token.pos_ in ("NOUN", "PROPN")] or opening
    return nouns[-1] if nouns else None


def noun_phrase_end(question: SpacySpan, start: int) -> int:
    """Where the words after a wh-word in mid-sentence stop: "... sold what kind of cloth in Leeds?"."""
    head = question[start - 1].head
    end = head.i + 1 if head.i >= start and head.pos_ in ("NOUN", "PROPN") else start
    while question[end].pos_ in ("NOUN", "PROPN", "ADJ") and question[end].text != "?":
        end += 1
    return question[end].right_edge.i + 1 if end > start and question[end].lower_ == "of" else end


def main_verb_after(question: SpacySpan, start: int) -> int | None:
    """Where the first finite verb stands, leaving out those of relative clauses."""
    for token in question[start:]:
        verb = token.head if token.dep_.startswith("aux") else token
        follows_pronoun = any(t.lower_ in ("that", "who", "which") for t in question[start : token.i])
        if is_finite(token) and not (verb.dep_ == "relcl" and follows_pronoun):
            return token.i
    return None


def is_finite(token: SpacyToken) -> bool:
    return (
        token.text in AUXILIARIES - {"'s"}
        or (token.tag_ in ("VBD", "VBZ", "VBP") and token.dep_ not in ("amod", "acl", "compound"))
        or (token.tag_ == "VBN" and token.dep_ == "ROOT")
    )
