"""Running a gradient attack on many examples at once, in passes that fit the memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ..examples import Example
from ..perplexity import surprise
from ..readers import Reader
from . import paper
from .base import Cost
from .soft_text import Reading, SoftBatch, SoftText, stacked
from .steps import Step
from .tuned import Measure, Proofread, Story
from .vocabulary import Lexicon

POOL_PASSES = 4  # examples enough for this many passes are under way, so that like lengths meet


def serve(reader: Reader, work: Callable[[], Any]) -> Any:
    """Dropout and the gradient mode are set for each piece of work, and never while a caller has control."""
    with reader.evaluating(), torch.enable_grad():
        return reader.within_memory(work)


def paper_steps(
    settings: paper.PaperSettings, reader: Reader, examples: Sequence[Example], seed: int, *, judge: Reader
) -> Iterator[Step]:
    """The paper's loop, on one batch of like length after another. `judge` reads the finished texts."""
    lexicon, waiting = Lexicon(reader), sorted(examples, key=lambda e: len(e.question) + len(e.context))
    starts: dict[SoftText, Tensor] = {}  # the batch under way, and perhaps more
    loop: Iterator[tuple[int, Reading, list[bool]]] | None = None

    def advance() -> tuple[int, Reading, list[bool]]:
        nonlocal loop
        current, loop = loop, None  # if memory runs out, what is left of the batch starts again, smaller
        if current is None:
            pairs = list(starts.items())
            group = next(reader.passes([len(text.encoded) for text in starts]))
            current = paper.optimise(reader, [pairs[i] for i in group], settings)
        number, reading, done = next(current)
        loop = None if all(done) else current
        return number, reading, done

    last_steps: list[Step] = []  # their texts are read together, once the batch has ended
    while starts or waiting:
        room = 0 if loop else reader.batch_tokens - sum(len(text.encoded) for text in starts)
        while waiting and room > 0:
            text, starts[text] = paper.random_start(settings, lexicon, waiting.pop(), seed)
            room -= len(text.encoded)
        number, reading, done = serve(reader, advance)
        reading = reading.detached("cpu") if any(done) else reading  # once, and not for each that is done
        for row, is_done in enumerate(done):
            step = Step(number, settings, reading, row)
            if is_done:
                last_steps.append(step)
                del starts[step.soft_text]
            else:
                yield step
        if loop is None:
            yield from judged(judge, last_steps)
            last_steps = []


def judged(reader: Reader, last_steps: Sequence[Step]) -> Iterator[Step]:
    for step, prediction in zip(last_steps, reader.predict([s.example for s in last_steps]), strict=True):
        passes = step.number + 1
        cost = Cost(passes, passes, 2 * passes * len(step.soft_text.encoded))
        cost.add(len(step.soft_text.target.reader.encode(step.example)))
        step.prediction = prediction
        step.end_with(step, prediction, cost)
        yield step


def search_steps(
    reader: Reader, searches: Iterator[Story], settings: paper.PaperSettings, *, judge: Reader
) -> Iterator[Step]:
    """Every step of every search, whose texts `judge` reads. One that ends makes room for the next."""
    asking: dict[Story, Any] = {}  # what each search in the pool has last yielded

    def reply(kind: type, replies: Callable[[list[Any]], Sequence[Any]]) -> None:
        pending = {search: request for search, request in asking.items() if isinstance(request, kind)}
        for search, answer in zip(pending, replies(list(pending.values())) if pending else [], strict=True):
            with torch.enable_grad():
                asking[search] = search.send(answer)

    while True:
        room = POOL_PASSES * reader.batch_tokens - sum(len(asked.text.encoded) for asked in asking.values())
        while room > 0 and (search := next(searches, None)):
            asking[search] = next(search)
            room -= len(asking[search].text.encoded)
        if not asking:
            return
        reply(Measure, lambda requests: serve(reader, partial(measure, settings, reader, requests)))
        while any(isinstance(request, Example | Proofread) for request in asking.values()):
            reply(Example, judge.predict)
            reply(Proofread, partial(proofread, reader))
        yield from list(asking.values())
        asking = {search: step for search, step in asking.items() if step.edit is None}
        reply(Step, lambda steps: [None] * len(steps))


def proofread(reader: Reader, requests: Sequence[Proofread]) -> list[float]:
    texts = [request.text for request in requests]
    return surprise(texts, requests[0].model, device=reader.device, precision=reader.precision)


def measure(
    settings: paper.PaperSettings, reader: Reader, requests: Sequence[Measure]
) -> list[tuple[Step, Tensor | None]]:
    """Each request's step and gradient, from passes over requests of like length."""
    found: dict[int, tuple[Step, Tensor | None]] = {}
    for wants_gradient in (False, True):
        alike = [i for i, request in enumerate(requests) if request.wants_gradient == wants_gradient]
        for group in reader.passes([len(requests[i].text.encoded) for i in alike]):
            own = [requests[alike[place]] for place in group]
            weights = [request.weights.requires_grad_(wants_gradient) for request in own]
            gradients: Sequence[Tensor | None] = [None] * len(own)
            with torch.set_grad_enabled(wants_gradient):
                w = stacked(weights, max(settings.length, *map(len, weights))).to(reader.device)
                reading = paper.loss_terms(reader, SoftBatch([request.text for request in own]), w, settings)
            if wants_gradient:
                pressure = w.new_tensor([request.entropy_weight for request in own])
                objective = reading.terms["total"] + pressure * reading.terms["entropy"]
                gradients = torch.autograd.grad(objective.sum(), weights)  # the reader gets none
            reading = reading.detached("cpu")  # every search looks at its step
            for row, place in enumerate(group):
                found[alike[place]] = Step(own[row].number, settings, reading, row), gradients[row]
    return [found[i] for i in range(len(requests))]
