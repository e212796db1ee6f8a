"""Starts for retraining. A reader learns little from a text that it can tell by its looks."""

from collections.abc import Iterator

from ..language import answer_sentence
from .drafts import Alteration, Draft
from .vocabulary import Lexicon

WITHOUT_ANSWER = 0.4  # of the drafts from the answer sentence; the others deny a wrong one


def as_sentence(draft: Draft, lexicon: Lexicon, length: int) -> Draft:
    """The draft with a capital letter, where the reader has that word, and a full stop that stays."""
    first, *rest = draft.tokens[: max(length - 1, 1)]
    word = first.spelling.strip()
    capital = next(lexicon.known([word[:1].upper() + word[1:]]), first)
    stop = [] if [first, *rest][-1].spelling[-1] in ".!?" else lexicon.tokens("a.")[-1:]
    fixed = [*draft.fixed, *stop, *([capital] if first in draft.fixed else [])]
    return Draft([capital, *rest, *stop][:length], fixed)


def answer_sentence_drafts(alteration: Alteration, length: int) -> Iterator[Draft]:
    """The answer sentence without the answer, or with "not" and a wrong one, which alone may change."""
    example, lexicon = alteration.example, alteration.lexicon
    gold, (start, end) = example.answers[0], answer_sentence(example)
    before, after = map(
        lexicon.tokens, (example.context[start : gold.start], example.context[gold.end : end])
    )
    denies = alteration.rng.random() >= WITHOUT_ANSWER or not (before or after)
    denial = lexicon.tokens("not") if denies else []
    while True:
        middle = denial + alteration.wrong_answer() if denies else []
        room = max(length - len(middle), 0)
        lead = min(len(before), max(room // 2, room - len(after)))
        tokens = before[len(before) - lead :] + middle + after[: room - lead]
        yield Draft(tokens[:length], before + denial + after + alteration.chosen)
