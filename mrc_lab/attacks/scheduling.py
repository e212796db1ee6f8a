"""Running many searches at once, so that their model passes share batches.

A search is a generator about one example. Where it needs a model, it says `reply = yield from ask(request)`.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from ..examples import Example, Prediction
from ..liu2020.losses import ForwardPass, loss_terms
from ..liu2020.settings import Problem
from ..liu2020.soft_tokens import SoftBatch, SoftText, stacked
from ..perplexity import surprise
from ..readers import BaseReader, Reader
from .steps import Step, entropy

POOL_PASSES = 4  # examples enough for this many passes are under way, so that like lengths meet

Result = TypeVar("Result")


class Measured(NamedTuple):
    forward: ForwardPass
    row: int  # of that pass's batch
    gradient: Tensor | None  # of the weights, if it was wanted


@dataclass
class Request(Generic[Result]):
    reply: Result = field(init=False)


@dataclass
class LossRequest(Request[Measured]):
    text: SoftText
    weights: Tensor  # (slots, candidates)
    wants_gradient: bool
    entropy_weight: float


@dataclass
class AnswerRequest(Request[Prediction]):
    example: Example


@dataclass
class PerplexityRequest(Request[float]):
    text: str
    model: str


# Part of a search. It yields its requests and each finished step, and returns a `Result`.
Searching = Generator[Request[Any] | Step, None, Result]
Asked = TypeVar("Asked", bound=Request[Any])


def ask(request: Request[Result]) -> Searching[Result]:
    yield request
    return request.reply


def with_gradients(reader: Reader, work: Callable[[], Result]) -> Result:
    """Dropout and the gradient mode are set for each piece of work, and never while a caller has control."""
    with reader.evaluating(), torch.enable_grad():
        return reader.within_memory(work)


def run_searches(
    reader: Reader, searches: Iterator[Searching[None]], problem: Problem, *, judge: BaseReader
) -> Iterator[Step]:
    """Every step of every search. Each starts with a `LossRequest`, and ends at the step that has an edit."""
    pool: dict[Searching[None], Request[Any] | Step] = {}  # what each search has last yielded

    def advance(search: Searching[None]) -> None:
        with torch.enable_grad():
            pool[search] = next(search)

    def serve(kind: type[Asked], replies: Callable[[list[Asked]], Sequence[object]]) -> None:
        waiting = {search: request for search, request in pool.items() if isinstance(request, kind)}
        if waiting:
            for search, reply in zip(waiting, replies(list(waiting.values())), strict=True):
                waiting[search].reply = reply
                advance(search)

    def measure(requests: list[LossRequest]) -> list[Measured]:
        return with_gradients(reader, partial(measure_losses, reader, requests, problem))

    def answer(requests: list[AnswerRequest]) -> list[Prediction]:
        return judge.predict([request.example for request in requests])

    def score_fluency(requests: list[PerplexityRequest]) -> list[float]:
        texts = [request.text for request in requests]
        return surprise(texts, requests[0].model, device=reader.device, precision=reader.precision)

    def tokens_of(search: Searching[None]) -> int:
        request = pool[search]
        assert isinstance(request, LossRequest)
        return len(request.text.encoded)

    while True:
        room = POOL_PASSES * reader.batch_tokens - sum(map(tokens_of, pool))
        while room > 0 and (search := next(searches, None)):
            advance(search)
            room -= tokens_of(search)
        if not pool:
            return

        serve(LossRequest, measure)
        while not all(isinstance(step, Step) for step in pool.values()):
            serve(AnswerRequest, answer)
            serve(PerplexityRequest, score_fluency)

        for search, step in list(pool.items()):
            assert isinstance(step, Step)
            yield step
            if step.edit:
                del pool[search]
            else:
                advance(search)


def measure_losses(reader: Reader, requests: Sequence[LossRequest], problem: Problem) -> list[Measured]:
    """From passes over requests of like length."""
    found: dict[int, Measured] = {}
    for wants_gradient in (False, True):
        alike = [i for i, request in enumerate(requests) if request.wants_gradient == wants_gradient]
        for group in reader.passes([len(requests[i].text.encoded) for i in alike]):
            indices = [alike[place] for place in group]
            found.update(zip(indices, one_pass(reader, [requests[i] for i in indices], problem), strict=True))
    return [found[i] for i in range(len(requests))]


def one_pass(reader: Reader, requests: Sequence[LossRequest], problem: Problem) -> list[Measured]:
    wants_gradient = requests[0].wants_gradient
    weights = [request.weights.requires_grad_(wants_gradient) for request in requests]
    with torch.set_grad_enabled(wants_gradient):
        w = stacked(weights, max(problem.length, *map(len, weights))).to(reader.device)
        forward = loss_terms(reader, SoftBatch([request.text for request in requests]), w, problem)

    gradients: Sequence[Tensor | None] = [None] * len(requests)
    if wants_gradient:
        entropy_weights = w.new_tensor([request.entropy_weight for request in requests])
        objective = forward.terms["total"] + entropy_weights * entropy(w)
        gradients = torch.autograd.grad(objective.sum(), weights)  # the reader gets none
    forward = forward.detached("cpu")  # every search looks at its step
    return [Measured(forward, row, gradient) for row, gradient in enumerate(gradients)]
