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
    wanted, tried = held_out * len(examples), []
    for keys in ([e.title for e in examples], [passages[e.question_id] for e in examples]):
        groups = defaultdict(list)
        for index, key in enumerate(keys):
            groups[key].append(index)
        order = [groups[key] for key in random.Random(seed).sample(sorted(groups), len(groups))]
        tried.append(filled(order[:-1], wanted))
    tried.append(
        filled([group for group in order if len(group) <= min(2 * wanted, len(examples) - 1)], wanted)
    )
    if not (tried := [chosen for chosen in tried if 0 < len(chosen) < len(examples)]):
        raise ValueError("The data has a single passage, so none can be held out. Give validation data.")
    chosen = min(tried, key=lambda chosen: max(len(chosen) / wanted, wanted / len(chosen), 2))
    if len(chosen) < wanted / 2:
        warnings.warn(
            f"Only {len(chosen)} of {len(examples)} questions can be held out by passage.", stacklevel=2
        )
    kept = [example for index, example in enumerate(examples) if index not in chosen]
    return kept, [examples[index] for index in sorted(chosen)]


def filled(groups: Sequence[list[int]], wanted: float) -> set[int]:
    chosen: set[int] = set()
    for group in groups:
        if len(chosen) < wanted:
            chosen.update(group)
    return chosen
