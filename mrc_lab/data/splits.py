"""Drawing some of the questions, and holding some out."""

import random
import warnings
from collections import defaultdict
from collections.abc import Sequence

from ..examples import Example, as_list


def subsample(examples: Sequence[Example], limit: int | None, *, seed: int = 0) -> list[Example]:
    """`limit` questions at random. With one seed, a larger limit holds a smaller one's questions."""
    if limit is None:
        return list(examples)
    if limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}.")
    questions = sorted({example.question_id for example in examples})
    random.Random(seed).shuffle(questions)
    chosen = set(questions[:limit])
    return [example for example in examples if example.question_id in chosen]


def split_examples(
    examples: Sequence[Example], *, held_out: float = 0.1, seed: int = 0
) -> tuple[list[Example], list[Example]]:
    """`examples` as (kept, held out): whole articles if that gives about the share `held_out`, else passages.

    `seed` draws them.
    """
    if not 0 < held_out < 1:
        raise ValueError(f"held_out is a share between 0 and 1, not {held_out}.")
    examples = as_list(examples)
    # An attacked row goes where its question's clean passage goes.
    passages = {e.question_id: e.context for e in sorted(examples, key=lambda e: not e.is_attacked)}
    wanted = held_out * len(examples)
    by_article = shuffled_groups([example.title for example in examples], seed)
    by_passage = shuffled_groups([passages[example.question_id] for example in examples], seed)
    small = [group for group in by_passage if len(group) <= min(2 * wanted, len(examples) - 1)]
    choices = [first_groups(groups, wanted) for groups in (by_article[:-1], by_passage[:-1], small)]
    choices = [chosen for chosen in choices if 0 < len(chosen) < len(examples)]
    if not choices:
        raise ValueError("The data has a single passage, so none can be held out. Give validation data.")
    # The first that is within a factor of two of the wanted size, or else the nearest.
    chosen = min(choices, key=lambda chosen: max(len(chosen) / wanted, wanted / len(chosen), 2))
    if len(chosen) < wanted / 2:
        warnings.warn(
            f"Only {len(chosen)} of {len(examples)} questions can be held out by passage.", stacklevel=2
        )
    kept = [example for index, example in enumerate(examples) if index not in chosen]
    return kept, [examples[index] for index in sorted(chosen)]


def shuffled_groups(keys: Sequence[str], seed: int) -> list[list[int]]:
    """The indices that share each key."""
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return [groups[key] for key in random.Random(seed).sample(sorted(groups), len(groups))]


def first_groups(groups: Sequence[list[int]], wanted: float) -> set[int]:
    """Whole groups, until they hold `wanted` indices."""
    chosen: set[int] = set()
    for group in groups:
        if len(chosen) < wanted:
            chosen.update(group)
    return chosen
