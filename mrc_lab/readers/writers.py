"""Readers that give only answers, as text of their own. The simplest is a function."""

import re
import uuid
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, NoReturn

import torch
from tqdm import tqdm

from .._runtime import storage
from ..data import occurrences
from ..examples import Example, Judge, Prediction, as_list, named_failures
from ..replies.extraction import abstains
from ..replies.wrappers import final_answer, is_still_reasoning
from .base import Reader

PROMPT = """Answer the question with a few words from the passage.

Passage: {context}

Question: {question}
Answer:"""
FIELD = re.compile(r"\{(question|context)\}")
MORE_TOKENS = 'Allow more tokens with options={"max_tokens": 2000}, or --option max_tokens=2000'


class Failure(NamedTuple):
    """In the place of a reply that did not come, or not whole. It is never scored."""

    cause: str


class Writer(Reader):
    """The smaller contract: `predict`, and nothing that needs tokens or weights."""

    writes, can_be_saved = True, False

    @abstractmethod
    def replies(self, examples: Sequence[Example]) -> Iterator[tuple[int, str | Failure]]:
        """Each example's index with its reply, in any order."""

    def top_spans(
        self, examples: Sequence[Example], *, k: int = 5, progress: bool = False
    ) -> list[list[Prediction]]:
        examples = as_list(examples)
        with self.one_job():
            replies = self.replies(examples)
            by_index = dict(tqdm(replies, "reading", len(examples), disable=not (progress and examples)))
        found = [as_prediction(by_index[i], example, self.judge) for i, example in enumerate(examples)]
        if failed := [prediction for prediction in found if prediction.failure]:
            warnings.warn(f"{self.origin} failed on {named_failures(failed)}", stacklevel=1)
        return [[prediction] for prediction in found]

    @property
    def device(self) -> torch.device:
        return next(super().parameters(), torch.empty(0)).device

    def refuse(self, *_: object, **__: object) -> NoReturn:
        raise ValueError(
            f"{self.origin} gives only answers, and this needs gradients: make the texts on another reader, "
            'and measure their transfer, as `report(reader, examples, sets=["gradient"], source=other)` does.'
        )

    tokenize = embedding_table = forward = parameters = refuse

    def save(self, folder: storage.PathLike, *, overwrite: bool = False) -> None:
        if not self.can_be_saved:
            raise ValueError(
                f"{self.origin} has nothing to save: give `load_reader` the same arguments again."
            )
        super().save(folder, overwrite=overwrite)


def as_prediction(reply: str | Failure, example: Example, judge: Judge | None) -> Prediction:
    if isinstance(reply, str) and is_still_reasoning(reply):
        reply = Failure("its reply ends in the middle of its reasoning")
    if isinstance(reply, Failure):
        return Prediction(example.id, "", 0, 0, None, example, failure=reply.cause)
    # A span such as "[1]" or "not specified" is the passage's own text, whatever it looks like.
    text = reply.strip()
    if not (text and text in example.context):
        text = "" if abstains(text := final_answer(text), example) else text
    found = occurrences(text.rstrip("."), example.context) if text.rstrip(".") else []
    start, end = (found[0].start, found[0].end) if found else (0, 0)
    return Prediction(example.id, text, start, end, None, example, judge=judge)


def filled(prompt: str, example: Example) -> str:
    """Any other braces, and any in the passage, stay as they are."""
    if set(FIELD.findall(prompt)) != {"question", "context"}:
        raise ValueError("A prompt must hold both {question} and {context}.")
    return FIELD.sub(lambda field: getattr(example, field[1]).strip(), prompt)


class FunctionReader(Writer):
    def __init__(self, function: Callable[[str, str], str]) -> None:
        super().__init__()
        self.function, self.origin = function, f"the function {getattr(function, '__name__', 'given')}"
        self.settings = {"instance": uuid.uuid4().hex}  # its code may change, so nothing cached is its own

    def replies(self, examples: Sequence[Example]) -> Iterator[tuple[int, str]]:
        for index, example in enumerate(examples):
            if not isinstance(reply := self.function(example.question, example.context), str):
                raise TypeError(
                    f'{self.origin} must return a string, or "" to abstain, not {type(reply).__name__}.'
                )
            yield index, reply
