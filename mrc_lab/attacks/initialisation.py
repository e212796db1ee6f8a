"""The tuned attack's first texts: the altered question or the answer sentence, with a wrong answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

from ..examples import Example
from ..language import answer_sentence
from ..liu2020.vocabulary import Lexicon, Token, is_content, spelt
from .altered_question import AlteredQuestion

WITHOUT_ANSWER = 0.4  # of the texts from the answer sentence; the others deny a wrong one


@dataclass(frozen=True)
class Initialisation:
    tokens: list[Token]
    fixed: list[Token]  # descent leaves these alone: they keep the text from answering the question

    @property
    def text(self) -> str:
        return spelt(self.tokens)


def around_answer(example: Example) -> tuple[str, str]:
    """The answer's sentence before the answer, and after it."""
    gold = example.answers[0]
    start, end = answer_sentence(example)
    return example.context[start : gold.start], example.context[gold.end : end]


def from_question(altered: AlteredQuestion, length: int) -> Iterator[Initialisation]:
    """Texts of at most `length` tokens, without end. Each has new words and the next layout."""
    before, after = (
        [word[0] for word in altered.lexicon.words(text) if len(word) == 1 and altered.allows(word)]
        for text in around_answer(altered.example)
    )
    # Where the wrong answer goes, and whether it takes the right one's neighbours in the passage along.
    layouts = [(altered.asking, False), (altered.asking, True), (-1, False), (len(altered.words), True)]
    for place, has_neighbours in cycle(layouts):
        answer = altered.wrong_answer()
        if has_neighbours:
            answer = before[-2:] + answer + after[:1]
        yield with_answer(altered, answer, place, length)


def with_answer(altered: AlteredQuestion, answer: list[Token], place: int, length: int) -> Initialisation:
    stand_ins = {i: altered.rng.choice(options) for i, options in altered.stand_ins.items()}
    words = altered.kept | {i: [token] for i, token in stand_ins.items()}

    def importance(i: int) -> tuple[bool, bool, int]:
        return i in stand_ins, is_content(altered.words[i]), -abs(i - altered.asking)

    for i in sorted(words, key=importance):
        if sum(map(len, words.values())) + len(answer) > length:
            del words[i]
    words[place] = answer
    tokens = [token for i in sorted(words) for token in words[i]]
    return Initialisation(tokens[:length], [*stand_ins.values(), *altered.chosen])


def from_answer_sentence(altered: AlteredQuestion, length: int) -> Iterator[Initialisation]:
    """The answer sentence without the answer, or with "not" and a wrong one, which alone may change."""
    before, after = map(altered.lexicon.tokens, around_answer(altered.example))
    denies = altered.rng.random() >= WITHOUT_ANSWER or not (before or after)
    negation = altered.lexicon.tokens("not") if denies else []
    while True:
        middle = negation + altered.wrong_answer() if denies else []
        room = max(length - len(middle), 0)
        lead = min(len(before), max(room // 2, room - len(after)))
        tokens = before[len(before) - lead :] + middle + after[: room - lead]
        yield Initialisation(tokens[:length], before + negation + after + altered.chosen)


def as_sentence(text: Initialisation, lexicon: Lexicon, length: int) -> Initialisation:
    """With a capital and a full stop: a reader learns little from a text that it can tell by its looks."""
    tokens = text.tokens[: max(length - 1, 1)]
    word = spelt(tokens[:1])
    capital = next(lexicon.known([word[:1].upper() + word[1:]]), tokens[0])
    stop = [] if tokens[-1].spelling[-1] in ".!?" else lexicon.tokens("a.")[-1:]
    fixed = [*text.fixed, *stop]
    if tokens[0] in text.fixed:
        fixed.append(capital)
    return Initialisation([capital, *tokens[1:], *stop][:length], fixed)
