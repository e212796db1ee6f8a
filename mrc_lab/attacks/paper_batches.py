"""Running Liu et al.'s loop on many examples, in batches that fit the memory."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from ..examples import Example
from ..liu2020.optimisation import BatchStep, optimise, random_start
from ..liu2020.settings import PaperSettings
from ..liu2020.soft_tokens import SoftText
from ..liu2020.vocabulary import Lexicon
from ..readers import BaseReader
from .results import Cost
from .scheduling import with_gradients
from .steps import Step


def paper_steps(
    settings: PaperSettings,
    name: str,
    lexicon: Lexicon,
    examples: Sequence[Example],
    *,
    seed: int,
    judge: BaseReader,
) -> Iterator[Step]:
    """One batch of like length after another. `judge` reads the finished texts."""
    reader = lexicon.reader
    waiting = sorted(examples, key=lambda example: len(example.question) + len(example.context))
    starts: dict[SoftText, Tensor] = {}  # the batch under way, and perhaps more
    loop: Iterator[BatchStep] | None = None

    def fill_batch() -> None:
        room = reader.batch_tokens - sum(len(text.encoded) for text in starts)
        while waiting and room > 0:
            text, alpha = random_start(settings, lexicon, waiting.pop(), seed)
            starts[text] = alpha
            room -= len(text.encoded)

    def advance() -> BatchStep:
        nonlocal loop
        current = loop
        loop = None  # if memory runs out, what is left of the batch starts again, smaller
        if current is None:
            pairs = list(starts.items())
            group = next(reader.passes([len(text.encoded) for text in starts]))
            current = optimise(reader, [pairs[i] for i in group], settings)
        made = next(current)
        if not all(made.done):
            loop = current
        return made

    last_steps: list[Step] = []  # their texts are read together, once the batch has ended
    while starts or waiting:
        if loop is None:
            fill_batch()
        number, forward, done = with_gradients(reader, advance)
        if any(done):
            forward = forward.detached("cpu")  # once, and not for each that is done
        for row, is_done in enumerate(done):
            step = Step(number, forward, row, name, settings.sampling)
            if is_done:
                last_steps.append(step)
                del starts[step.soft_text]
            else:
                yield step
        if loop is None:
            yield from finished(last_steps, judge)
            last_steps = []


def finished(last_steps: Sequence[Step], judge: BaseReader) -> Iterator[Step]:
    predictions = judge.predict([step.example for step in last_steps])
    for step, prediction in zip(last_steps, predictions, strict=True):
        passes = step.number + 1
        cost = Cost(passes, passes, 2 * passes * len(step.soft_text.encoded))
        cost.add(len(step.soft_text.target.reader.encode(step.example)))
        step.prediction = prediction
        step.end_with(step, prediction, cost)
        yield step
