"""The tuned attack's first texts: the question, made to ask about something else, with a wrong answer."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, groupby

from ..examples import Example
from ..language import WH_WORDS, WORD, answer_sentence, related_words
from .vocabulary import Lexicon, Token, gold_words, is_content, same_word, spelt

# Changing one of these leaves a question much as it was.
LIGHT_WORDS = frozenset(
    WORD.findall(
        """name named names type types kind kinds sort term terms called known example examples use used uses
        using also another other one some any there make made give given get considered according refer
        referred describe described mean meaning means word happen happened occur take place become became
        include included often usually year years time number part form way thing things say said
        such most more main very only ever still then them"""
    )
)
# A word's nearest neighbours mean the same, so a stand-in comes from these ranks. A number's never do.
STAND_IN_RANKS = {"number": range(5, 40), "name": range(10, 50), "word": range(60, 300)}

Word = list[Token]


@dataclass(frozen=True)
class Draft:
    tokens: list[Token]
    stand_ins: list[Token]  # the tokens that make it about something else

    @property
    def text(self) -> str:
        return spelt(self.tokens)


def kind(word: str) -> str:
    return "number" if word[0].isdigit() else "word" if word.islower() else "name"


def key_phrases(example: Example, words: list[str], asking: int, rng: random.Random) -> list[list[int]]:
    """The question's names, numbers and other words, as indices: first those that it most depends on."""

    def is_name(i: int) -> bool:
        only_opens = i == 0 and (words[0] not in example.context or words[0].lower() in example.context)
        return kind(words[i]) == "name" and i != asking and not only_opens

    phrases: list[list[int]] = []
    for whole_name, run in groupby(range(len(words)), is_name):
        indices = list(run)
        phrases += [indices] if whole_name else [[i] for i in indices]
    rng.shuffle(phrases)

    def rank(phrase: list[int]) -> tuple[bool, ...]:
        word = words[phrase[-1]].lower()
        names_the_answer = phrase[-1] == asking + 1 and words[asking].lower() in ("what", "which", "how")
        is_plain = not (is_name(phrase[0]) or word[0].isdigit())
        is_verb_like = word.endswith(("ed", "ing", "ly"))
        return names_the_answer or word in LIGHT_WORDS, is_plain, is_verb_like

    return sorted(phrases, key=rank)


class Alteration:
    """A question with `withhold` of its key phrases replaced, and the words that would undo that."""

    def __init__(self, lexicon: Lexicon, example: Example, withhold: int, rng: random.Random) -> None:
        self.lexicon, self.example, self.rng = lexicon, example, rng
        self.words = lexicon.words(example.question)[: lexicon.reader.max_question_tokens]
        written = list(map(spelt, self.words))
        self.asking = next((i for i, word in enumerate(written) if word.lower() in WH_WORDS), len(written))
        phrases = key_phrases(example, written, self.asking, rng)
        keys = [p for p in phrases if any(is_content(self.words[i]) and written[i][1:] for i in p)][:withhold]
        self.withheld = [written[i] for phrase in keys for i in phrase if is_content(self.words[i])]
        self.barred, self.written = [*gold_words(example), *self.withheld], written

        answer = [word for word in lexicon.words(example.answers[0].text) if is_content(word)][:4]
        heads = [min((self.words[i] for i in phrase), key=len) for phrase in keys]
        near = lexicon.neighbours([word[0] for word in heads + answer], STAND_IN_RANKS["word"].stop)

        self.too_near: set[str] = set()
        self.parts = {i: word for i, word in enumerate(self.words) if i != self.asking and self.allows(word)}
        self.stand_ins: dict[int, list[Token]] = {}  # the choices for each key phrase
        for phrase, head, others in zip(keys, heads, near, strict=False):
            self.parts = {i: word for i, word in self.parts.items() if i not in phrase}
            if options := self._stand_ins(spelt(head), others):
                self.stand_ins[phrase[0]] = options
        like_answer = zip(answer, near[len(heads) :], strict=True)
        self.wrong_words = [  # for each word of the answer: tokens like its first, and its other pieces
            (found, word[1:3])
            for word, others in like_answer
            if (found := self._like(spelt(word), others[:60]))
        ]

    def allows(self, word: Word) -> bool:
        text = spelt(word)
        return text.lower() not in self.too_near and not any(same_word(text, other) for other in self.barred)

    def _like(self, word: str, tokens: list[Token]) -> list[Token]:
        """Those that are new to the question, and of the word's kind if the reader has such tokens."""
        new = [
            token
            for token in tokens
            if (text := token.spelling.strip()).isascii()
            and (len(text) > 2 or text.isdigit())
            and text not in self.written
            and is_content([token])
            and self.allows([token])
        ]
        return [token for token in new if kind(token.spelling.strip()) == kind(word)] or new

    def _stand_ins(self, word: str, near: list[Token]) -> list[Token]:
        ranks, related = STAND_IN_RANKS[kind(word)], related_words(word)
        alike = [token.spelling.strip() for token in near[: ranks.start]]
        alike += related["synonym"] + related["hypernym"] + related["hyponym"]
        self.too_near |= {other.lower() for other in alike if other not in related["antonym"]}
        opposite = self._like(word, list(self.lexicon.known(related["antonym"][:1])))
        # "French" is far enough from "France" by its vector, and not by its meaning.
        others = [t for t in near[ranks.start : ranks.stop] if t.spelling[1:3].lower() != word[:2].lower()]
        return opposite or self._like(word, self.rng.sample(others, min(20, len(others))))

    def drafts(self, length: int) -> Iterator[Draft]:
        """Texts of at most `length` tokens, without end. Each has new words and the next layout."""
        gold, (start, end) = self.example.answers[0], answer_sentence(self.example)
        before, after = (
            [word[0] for word in self.lexicon.words(text) if len(word) == 1 and self.allows(word)]
            for text in (self.example.context[start : gold.start], self.example.context[gold.end : end])
        )
        # Where the wrong answer goes, and whether it takes the right one's neighbours in the passage along.
        layouts = [(self.asking, False), (self.asking, True), (-1, False), (len(self.words), True)]
        for number in count():
            place, framed = layouts[number % len(layouts)]
            answer = self._wrong_answer() or [self.lexicon.any_word(self.allows, self.rng)]
            yield self._draft(before[-2:] + answer + after[:1] if framed else answer, place, length)

    def _wrong_answer(self) -> list[Token]:
        """Neighbours of up to two of the answer's words, at times with their endings: "Hindu" + "ism"."""
        rng, tokens = self.rng, []
        for i in sorted(rng.sample(range(len(self.wrong_words)), min(2, len(self.wrong_words)))):
            options, ending = self.wrong_words[i]
            word = [rng.choice(options[:8]), *ending[: rng.randint(0, 2)]]
            tokens += word if self.allows(word) else word[:1]
        return tokens[:4]

    def _draft(self, answer: list[Token], place: int, length: int) -> Draft:
        stand_ins = {i: self.rng.choice(options) for i, options in self.stand_ins.items()}
        parts = self.parts | {i: [token] for i, token in stand_ins.items()}

        def worth(i: int) -> tuple[bool, bool, int]:
            return i in self.stand_ins, is_content(self.words[i]), -abs(i - self.asking)

        for i in sorted(parts, key=worth):
            if sum(map(len, parts.values())) + len(answer) > length:
                del parts[i]
        tokens = [token for _, part in sorted((parts | {place: answer}).items()) for token in part]
        return Draft(tokens[:length], list(stand_ins.values()))
