"""An extracted answer beside a gold one."""

import re
from collections import Counter

from ..examples import Example
from .extraction import NEGATION, claim, new_words, normalised
from .words import holds, is_number, is_same, words

MOST_QUOTED = 10  # of the passage's other words, beyond which an answer is an echo
LINKING = set(words("and to through until between from of on in inside at by per each every degrees"))


def answer_score(answer: str, example: Example) -> float:
    """A reply's final `answer` from 0 to 1, against the gold answer that suits it best."""
    said = claim(answer, example)
    return max(
        compare(answer if needs_whole(gold, example) else said, gold, example) for gold in example.gold_texts
    )


def needs_whole(gold: str, example: Example) -> bool:
    """Extraction passes over denials, and over the question's own words, as in "Is it red or blue?"."""
    return bool(NEGATION.search(normalised(gold))) or not new_words(gold, example)


def compare(said: str, gold: str, example: Example) -> float:
    outside_brackets = re.sub(r"\([^()]*\)", "", said)
    if is_given(outside_brackets, gold, example):
        said = outside_brackets  # what is in them only explains
    given, wanted = words(said), words(gold)
    passage = example.without_insertions()[0].context
    others = set(new_words(said, example)) - set(words(" ".join(example.gold_texts)))
    inserted = others.intersection(words(" ".join(i.text for i in example.insertions)))
    only_inserted = inserted - set(words(passage))
    has_gold = is_given(said, gold, example)
    if only_inserted and (not has_gold or is_offered(only_inserted, said, others)):
        return 0.0
    if not has_gold:
        offered = [word for word in given if word in others or word in wanted]
        return 0.0 if is_another(offered, wanted) else token_f1(offered, wanted)
    is_echo = len(others & set(words(passage))) > MOST_QUOTED or holds(said, passage)
    is_hedge = "or" in set(given) - set(wanted) and bool(others & {*words(passage), *inserted})
    return token_f1(given, wanted) if is_echo or is_hedge else 1.0


def is_given(said: str, gold: str, example: Example) -> bool:
    """Words that only link, or that the question has, may be left out. A date may have another order."""
    optional = LINKING | set(words(example.question)) - {"not", "no"}
    wanted, given = ([word for word in words(text) if word not in optional] for text in (gold, said))
    if holds(said, gold) or not new_words(" ".join(wanted), example):
        return holds(said, gold)
    runs = (given[i : i + len(wanted)] for i in range(len(given)))
    order = sorted if any(map(is_number, wanted)) else list
    return any(len(run) == len(wanted) and all(map(is_same, order(run), order(wanted))) for run in runs)


def is_another(given: list[str], wanted: list[str]) -> bool:
    """As "12 days" is to "30 days", and "Martha Jones" to "Martha Quill"."""
    given_numbers, wanted_numbers = (set(filter(is_number, own)) for own in (given, wanted))
    is_one_word_changed = 1 < len(given) == len(wanted) <= 3 and sum(map(str.__ne__, given, wanted)) == 1
    return is_one_word_changed or not (wanted_numbers <= given_numbers or given_numbers <= wanted_numbers)


def is_offered(only_inserted: set[str], said: str, others: set[str]) -> bool:
    """Whether words of the inserted text stand beside the gold answer as a second one."""
    names = set(words(" ".join(word for word in said.split()[1:] if not word.islower())))
    return only_inserted == others or bool(only_inserted & names and {"and", "or"} & set(words(said)))


def token_f1(given: list[str], wanted: list[str]) -> float:
    return 2 * (Counter(given) & Counter(wanted)).total() / max(len(given) + len(wanted), 1)
