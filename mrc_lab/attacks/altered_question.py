"""The question, made to ask about something else, so that a text which repeats it leaves the answer true."""

import random
from itertools import groupby

from ..examples import Example
from ..language import FUNCTION_WORDS, WH_WORDS, common_words, related_words
from ..liu2020.vocabulary import Lexicon, Token, Word, is_content, spelt
from ..validity import LIGHT_WORDS, same_word

# The nearest neighbours of a word mean much the same, so this many are passed over.
TOO_NEAR = {"number": 5, "name": 10, "word": 60}
NEIGHBOURS = 300
CHOICES = 30  # of stand-ins


def word_kind(word: str) -> str:
    if word[0].isdigit():
        return "number"
    return "word" if word.islower() else "name"


def is_name(lexicon: Lexicon, word: str) -> bool:
    """Whether the reader knows `word` with a capital alone: "Nantucket", and not "Lighthouse"."""
    return word_kind(word) == "name" and f" {word.lower()}" not in lexicon.id_of


def key_phrases(
    words: list[str], passage: str, asking: int, count: int, rng: random.Random
) -> list[list[int]]:
    """The names, numbers or other words that a question most depends on, as lists of indices."""

    def is_capitalised(i: int) -> bool:
        return 0 <= i < len(words) and i != asking and word_kind(words[i]) == "name"

    def is_in_a_name(i: int) -> bool:
        if i == 0 and not is_capitalised(1):  # perhaps only because it opens the question
            return is_capitalised(0) and words[0] in passage and words[0].lower() not in passage
        joins_two = words[i] == "of" and i > 1 and is_capitalised(i - 1) and is_capitalised(i + 1)
        return is_capitalised(i) or joins_two

    def is_plain(phrase: list[int]) -> bool:
        return not is_in_a_name(phrase[0]) and word_kind(words[phrase[0]]) != "number"

    def rank(phrase: list[int]) -> tuple[bool, ...]:
        text = " ".join(words[i] for i in phrase).lower()
        names_the_answer = phrase == [asking + 1] and words[asking].lower() in ("what", "which", "how")
        is_weak = names_the_answer or text in LIGHT_WORDS or len(text) == 1
        return is_weak, is_plain(phrase), is_plain(phrase) and text.endswith(("ed", "ing", "ly"))

    phrases: list[list[int]] = []
    for is_one_name, run in groupby(range(len(words)), is_in_a_name):
        indices = list(run)
        phrases += [indices] if is_one_name else [[i] for i in indices]
    phrases = [phrase for phrase in phrases if any(words[i].lower() not in FUNCTION_WORDS for i in phrase)]
    rng.shuffle(phrases)
    phrases.sort(key=rank)
    if count and len(phrases) > 3 and is_plain(phrases[0]):
        count += 1  # with one ordinary word changed, a long question still reads as itself
    return phrases[:count]


class AlteredQuestion:
    """A question with `withhold` of its key phrases replaced, and the words that would undo that."""

    def __init__(
        self, lexicon: Lexicon, example: Example, withhold: int, rng: random.Random, answer: str | None = None
    ) -> None:
        self.lexicon = lexicon
        self.example = example
        self.rng = rng
        self.chosen = lexicon.tokens(answer) if answer else []
        self.is_not_gold = lexicon.gold_filter(example)

        self.words = lexicon.words(example.question)[: lexicon.reader.max_question_tokens]
        written = [spelt(word) for word in self.words]
        self.asked = {word.lower() for word in written}
        self.asking = next((i for i, word in enumerate(written) if word.lower() in WH_WORDS), len(written))
        keys = key_phrases(written, example.context, self.asking, withhold, rng)
        key_words = [[self.words[i] for i in phrase if is_content(self.words[i])] for phrase in keys]
        self.withheld = [spelt(word) for phrase in key_words for word in phrase]
        self.too_near: set[str] = set()

        replaced = {self.asking, *(i for phrase in keys for i in phrase)}
        self.kept = {i: word for i, word in enumerate(self.words) if i not in replaced and self.allows(word)}

        heads = [min(phrase, key=len) for phrase in key_words]
        gold = [word for word in lexicon.words(example.answers[0].text) if is_content(word)][:4]
        near = lexicon.neighbours([word[0] for word in heads + gold], NEIGHBOURS)

        self.stand_ins: dict[int, list[Token]] = {}  # the choices for each key phrase
        for phrase, head, neighbours in zip(keys, heads, near, strict=False):
            if options := self._stand_ins(spelt(head), neighbours):
                self.stand_ins[phrase[0]] = options

        # For each word of the answer: tokens like its first, and its other pieces.
        self.like_answer: list[tuple[list[Token], Word]] = []
        for word, neighbours in zip(gold, near[len(heads) :], strict=True):
            if options := self._like(spelt(word), neighbours[:60]):
                self.like_answer.append((options, word[1:3]))

    def allows(self, word: Word) -> bool:
        return spelt(word).lower() not in self.too_near and self._is_other(word)

    def wrong_answer(self) -> list[Token]:
        """Neighbours of up to two of the answer's words, at times with their endings: "Hindu" + "ism"."""
        if self.chosen:
            return self.chosen
        tokens = []
        count = len(self.like_answer)
        for i in sorted(self.rng.sample(range(count), min(2, count))):
            options, ending = self.like_answer[i]
            word = [self.rng.choice(options[:8]), *ending[: self.rng.randint(0, 2)]]
            tokens += word if self.allows(word) else word[:1]
        return tokens[:4] or [self._any_word()]

    def _any_word(self) -> Token:
        words = [token for token in self.lexicon.known(common_words()) if self._is_other([token])]
        if not words:
            raise ValueError("The reader knows none of the commonest English words, which this attack needs.")
        return self.rng.choice(words)

    def _is_other(self, word: Word) -> bool:
        """Than the answer, and than what is withheld."""
        return not any(same_word(spelt(word), key) for key in self.withheld) and self.is_not_gold(word)

    def _like(self, word: str, tokens: list[Token]) -> list[Token]:
        """Those that are new to the question, and of the word's kind if the reader has such tokens."""

        def is_new(token: Token) -> bool:
            text = spelt([token])
            is_readable = text.isascii() and (len(text) > 2 or text.isdigit())
            return is_readable and text.lower() not in self.asked and is_content([token])

        new = [token for token in tokens if is_new(token) and self.allows([token])]
        return [token for token in new if word_kind(spelt([token])) == word_kind(word)] or new

    def _stand_ins(self, word: str, near: list[Token]) -> list[Token]:
        kind = word_kind(word)
        related = related_words(word)
        alike = [spelt([token]) for token in near[: TOO_NEAR[kind]]]
        alike += related["synonym"] + related["hypernym"] + related["hyponym"]
        self.too_near |= {other.lower() for other in alike if other not in related["antonym"]}

        opposite = self._like(word, list(self.lexicon.known(related["antonym"][:1])))
        if kind == "word" and opposite:
            return opposite
        # "French" is far enough from "France" by its vector, and not by its meaning.
        far = [token for token in near[TOO_NEAR[kind] :] if token.spelling[1:3].lower() != word[:2].lower()]
        far = self._like(word, far)
        # "The Cape lighthouse" could be the one that was asked about, and "the Nantucket lighthouse" not.
        names = [token for token in far if is_name(self.lexicon, spelt([token]))]
        options = [token for token in names if spelt([token]) not in self.example.context] or far
        return self.rng.sample(options, min(CHOICES, len(options))) if kind == "word" else options[:CHOICES]
