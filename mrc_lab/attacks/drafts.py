"""The tuned attack's first texts: the question, made to ask about something else, with a wrong answer."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, groupby

from ..examples import Example
from ..language import FUNCTION_WORDS, WH_WORDS, answer_sentence, related_words
from .fairness import LIGHT_WORDS, same_word
from .vocabulary import Lexicon, Token, is_content, kind, spelt

# The nearest neighbours of a word mean much the same, so this many are passed over.
TOO_NEAR = {"number": 5, "name": 10, "word": 60}
NEIGHBOURS = 300
CHOICES = 30  # of stand-ins

Word = list[Token]


@dataclass(frozen=True)
class Draft:
    tokens: list[Token]
    fixed: list[Token]  # descent leaves these alone: they keep the text from answering the question

    @property
    def text(self) -> str:
        return spelt(self.tokens)


def key_phrases(
    words: list[str], passage: str, asking: int, count: int, rng: random.Random
) -> list[list[int]]:
    """The names, numbers or other words that a question most depends on, as lists of indices."""

    def is_capitalised(i: int) -> bool:
        return 0 <= i < len(words) and i != asking and kind(words[i]) == "name"

    def is_name(i: int) -> bool:
        if i == 0 and not is_capitalised(1):  # perhaps only because it opens the question
            return is_capitalised(0) and words[0] in passage and words[0].lower() not in passage
        return is_capitalised(i) or (
            words[i] == "of" and i > 1 and is_capitalised(i - 1) and is_capitalised(i + 1)
        )

    phrases: list[list[int]] = []
    for is_one_name, run in groupby(range(len(words)), is_name):
        indices = list(run)
        phrases += [indices] if is_one_name else [[i] for i in indices]
    phrases = [p for p in phrases if any(words[i].lower() not in FUNCTION_WORDS for i in p)]
    rng.shuffle(phrases)

    def is_plain(phrase: list[int]) -> bool:
        return not is_name(phrase[0]) and kind(words[phrase[0]]) != "number"

    def rank(phrase: list[int]) -> tuple[bool, ...]:
        text = " ".join(words[i] for i in phrase).lower()
        names_the_answer = phrase == [asking + 1] and words[asking].lower() in ("what", "which", "how")
        is_weak = names_the_answer or text in LIGHT_WORDS or len(text) == 1
        return is_weak, is_plain(phrase), is_plain(phrase) and text.endswith(("ed", "ing", "ly"))

    phrases.sort(key=rank)
    # With one ordinary word changed, a long question still reads as itself.
    return phrases[: count + (count > 0 and len(phrases) > 3 and is_plain(phrases[0]))]


class Alteration:
    """A question with `withhold` of its key phrases replaced, and the words that would undo that."""

    def __init__(
        self, lexicon: Lexicon, example: Example, withhold: int, rng: random.Random, answer: str | None = None
    ) -> None:
        self.lexicon, self.example, self.rng = lexicon, example, rng
        self.chosen = lexicon.tokens(answer) if answer else []
        self.words = lexicon.words(example.question)[: lexicon.reader.max_question_tokens]
        written = list(map(spelt, self.words))
        self.asking = next((i for i, word in enumerate(written) if word.lower() in WH_WORDS), len(written))
        keys = key_phrases(written, example.context, self.asking, withhold, rng)
        self.withheld = [written[i] for phrase in keys for i in phrase if is_content(self.words[i])]
        self.is_not_gold, self.written = lexicon.gold_filter(example), {word.lower() for word in written}

        gold = [word for word in lexicon.words(example.answers[0].text) if is_content(word)][:4]
        heads = [min((w for i in phrase if is_content(w := self.words[i])), key=len) for phrase in keys]
        near = lexicon.neighbours([word[0] for word in heads + gold], NEIGHBOURS)

        self.too_near: set[str] = set()
        self.parts = {i: word for i, word in enumerate(self.words) if i != self.asking and self.allows(word)}
        self.stand_ins: dict[int, list[Token]] = {}  # the choices for each key phrase
        for phrase, head, others in zip(keys, heads, near, strict=False):
            self.parts = {i: word for i, word in self.parts.items() if i not in phrase}
            if options := self._stand_ins(spelt(head), others):
                self.stand_ins[phrase[0]] = options
        like_answer = zip(gold, near[len(heads) :], strict=True)
        self.wrong_words = [  # for each word of the answer: tokens like its first, and its other pieces
            (found, word[1:3])
            for word, others in like_answer
            if (found := self._like(spelt(word), others[:60]))
        ]

    def allows(self, word: Word) -> bool:
        return spelt(word).lower() not in self.too_near and self.is_other(word)

    def is_other(self, word: Word) -> bool:
        """Than the answer, and than what is withheld."""
        return not any(same_word(spelt(word), key) for key in self.withheld) and self.is_not_gold(word)

    def _like(self, word: str, tokens: list[Token]) -> list[Token]:
        """Those that are new to the question, and of the word's kind if the reader has such tokens."""
        new = [
            token
            for token in tokens
            if (text := token.spelling.strip()).isascii()
            and (len(text) > 2 or text.isdigit())
            and text.lower() not in self.written
            and is_content([token])
            and self.allows([token])
        ]
        return [token for token in new if kind(token.spelling.strip()) == kind(word)] or new

    def _stand_ins(self, word: str, near: list[Token]) -> list[Token]:
        skipped, related = TOO_NEAR[kind(word)], related_words(word)
        alike = [token.spelling.strip() for token in near[:skipped]]
        alike += related["synonym"] + related["hypernym"] + related["hyponym"]
        self.too_near |= {other.lower() for other in alike if other not in related["antonym"]}
        if kind(word) == "word" and (
            opposite := self._like(word, list(self.lexicon.known(related["antonym"][:1])))
        ):
            return opposite
        # "French" is far enough from "France" by its vector, and not by its meaning.
        others = [token for token in near[skipped:] if token.spelling[1:3].lower() != word[:2].lower()]
        others = self._like(word, others)
        # "The Cape lighthouse" could be the one that was asked about, and "the Nantucket lighthouse" not.
        names = [
            t for t in others if self.lexicon.is_name(name := spelt([t])) and name not in self.example.context
        ]
        others = names or others
        return (
            self.rng.sample(others, min(CHOICES, len(others))) if kind(word) == "word" else others[:CHOICES]
        )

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
            answer = self.wrong_answer()
            yield self._draft(before[-2:] + answer + after[:1] if framed else answer, place, length)

    def wrong_answer(self) -> list[Token]:
        """Neighbours of up to two of the answer's words, at times with their endings: "Hindu" + "ism"."""
        if self.chosen:
            return self.chosen
        rng, tokens = self.rng, []
        for i in sorted(rng.sample(range(len(self.wrong_words)), min(2, len(self.wrong_words)))):
            options, ending = self.wrong_words[i]
            word = [rng.choice(options[:8]), *ending[: rng.randint(0, 2)]]
            tokens += word if self.allows(word) else word[:1]
        return tokens[:4] or [self.lexicon.any_word(self.is_other, rng)]

    def _draft(self, answer: list[Token], place: int, length: int) -> Draft:
        stand_ins = {i: self.rng.choice(options) for i, options in self.stand_ins.items()}
        parts = self.parts | {i: [token] for i, token in stand_ins.items()}

        def worth(i: int) -> tuple[bool, bool, int]:
            return i in self.stand_ins, is_content(self.words[i]), -abs(i - self.asking)

        for i in sorted(parts, key=worth):
            if sum(map(len, parts.values())) + len(answer) > length:
                del parts[i]
        tokens = [token for _, part in sorted((parts | {place: answer}).items()) for token in part]
        return Draft(tokens[:length], [*stand_ins.values(), *self.chosen])
