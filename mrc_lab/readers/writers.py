"""Readers that give only answers, as text of their own: a function, or a language model."""

import re
import uuid
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import torch
from tqdm import tqdm

from .._runtime import hardware, storage
from ..data import occurrences
from ..examples import Example, Prediction, as_list
from .base import CONFIG_FILE, Reader
from .huggingface import quiet_transformers

PROMPT = """Answer the question with a few words from the passage.

Passage: {context}

Question: {question}
Answer:"""
FIELD = re.compile(r"\{(question|context)\}")
REFUSAL = re.compile(
    r"(unanswerable|\bno answer|(\bnot|n['’]t) (know|say|mention|state|specif|provide|contain)"
    r"|(cannot|can['’]t) (be )?(answer|determine))(?!.*\bbut\b)",
    re.IGNORECASE | re.DOTALL,
)


class Writer(Reader):
    """The smaller contract: `predict`, and nothing that needs tokens or weights."""

    writes, can_be_saved = True, False

    @abstractmethod
    def replies(self, examples: Sequence[Example]) -> Iterator[tuple[int, str]]:
        """Each example's index with its answer, in any order."""

    def top_spans(
        self, examples: Sequence[Example], *, k: int = 5, progress: bool = False
    ) -> list[list[Prediction]]:
        examples = as_list(examples)
        replies = dict(
            tqdm(self.replies(examples), "reading", len(examples), disable=not (progress and examples))
        )
        return [[as_prediction(replies[i], example)] for i, example in enumerate(examples)]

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


def as_prediction(reply: str, example: Example) -> Prediction:
    refusal = REFUSAL.search(reply)
    text = "" if refusal and refusal[0].lower() not in example.context.lower() else reply.strip()
    found = occurrences(text.rstrip("."), example.context) if text.rstrip(".") else []
    return Prediction(example.id, text, *((found[0].start, found[0].end) if found else (0, 0)), None, example)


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


class GenerativeReader(Writer):
    """Greedy decoding from `prompt`, inside the model's chat template if it has one."""

    prompt, max_answer_tokens = PROMPT, 48
    can_be_saved = True

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model, self.tokenizer, self.training = model, tokenizer, model.training
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        self.half_precisions = ("bfloat16",) * (model.dtype == torch.float32 and model.num_parameters() > 1e7)

    @property
    def batch_tokens(self) -> int:
        return (
            4096 >> self.halvings
        )  # a CPU needs so many to write quickly, and a GPU's cache grows with them

    def _config(self) -> dict[str, Any]:
        return super()._config() | {"prompt": self.prompt}

    def save_weights(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    @classmethod
    def restore(cls, folder: Path, settings: dict[str, Any]) -> Any:
        if not (reader := language_model(str(folder))):
            raise ValueError(f"The language model in {folder} is incomplete. Copy it again.")
        reader.prompt = storage.read_record(folder / CONFIG_FILE, "reader")["prompt"]
        return reader

    def token_ids(self, example: Example) -> list[int]:
        text = filled(self.prompt, example)
        for special in self.tokenizer.all_special_tokens:  # in a passage, they are text
            text = text.replace(special, f"{special[:1]} {special[1:]}")
        if is_chat := bool(self.tokenizer.chat_template):
            turn = [{"role": "user", "content": text}]
            text = self.tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
        ids = self.tokenizer(text, add_special_tokens=not is_chat, verbose=False).input_ids
        if len(ids) > (
            room := getattr(self.model.config, "max_position_embeddings", 4096) - self.max_answer_tokens
        ):
            raise ValueError(
                f"The prompt for {example.id!r} has {len(ids)} tokens, and {self.origin} takes {room}."
            )
        return ids

    def replies(self, examples: Sequence[Example]) -> Iterator[tuple[int, str]]:
        waiting = dict(enumerate(map(self.token_ids, examples)))

        def next_pass() -> list[tuple[int, str]]:
            indices = list(waiting)
            group = [indices[i] for i in next(self.passes([len(ids) for ids in waiting.values()]))]
            return list(zip(group, self.generate([waiting[i] for i in group]), strict=True))

        with self.one_job():
            while waiting:
                for index, text in self.within_memory(next_pass):
                    del waiting[index]
                    yield index, text

    def generate(self, prompts: list[list[int]]) -> list[str]:
        continues = not self.model.config.is_encoder_decoder
        side = "left" if continues else "right"
        with self.evaluating(), hardware.arithmetic(self.device, self.precision), quiet_transformers():
            inputs = self.tokenizer.pad({"input_ids": prompts}, padding_side=side, return_tensors="pt")
            output = self.model.generate(
                **inputs.to(self.device), max_new_tokens=self.max_answer_tokens, do_sample=False, num_beams=1
            )
        texts = self.tokenizer.batch_decode(
            output[:, inputs.input_ids.shape[1] * continues :], skip_special_tokens=True
        )
        # A model that is not for chat goes on to ask its own questions.
        return [text if self.tokenizer.chat_template else text.strip().partition("\n")[0] for text in texts]


def generates(architecture: str) -> bool:
    return architecture.endswith(("ForCausalLM", "ForConditionalGeneration", "LMHeadModel"))


def language_model(name: str) -> GenerativeReader | None:
    """None if that is not what `name` is."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError):
        return None
    if not any(map(generates, config.architectures or ())):
        return None
    kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    with quiet_transformers():
        model = kind.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)
        return GenerativeReader(model, AutoTokenizer.from_pretrained(name, trust_remote_code=False))
