"""Any extractive Hugging Face model with a fast tokenizer, as a Reader."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from .._runtime.hardware import HALF, release_files, without_onednn
from .._runtime.storage import first_line
from .batch import Batch, Tokens, Window, padded
from .local import Result
from .pretrained import open_checkpoint, save_checkpoint
from .reader import EmbeddingTable, Reader

QUESTION, PASSAGE = 0, 1  # a tokenizer's sequence ids
ALWAYS_TYPED = ("albert", "rembert", "xlnet")  # trained with token types, which their tokenizers do not list
# The families with plain layers, which all take the same arguments and give one tensor; and where those are.
STACKS = {"distilbert": "transformer.layer"} | dict.fromkeys(
    ("bert", "camembert", "electra", "ernie", "roberta", "xlm-roberta"), "encoder.layer"
)
BEYOND_FLOAT16 = ("t5", "mt5", "umt5")  # their activations overflow it
NARROW = 256  # under this width, making half-precision copies costs more than it saves


class HuggingFaceReader(Reader):
    learning_rate = 3e-5

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        if not getattr(tokenizer, "is_fast", False):
            raise ValueError("This tokenizer gives no character offsets: use a fast one (a tokenizer.json).")
        arguments = inspect.signature(model.forward).parameters
        if "start_positions" not in arguments:
            raise ValueError(
                f"{type(model).__name__} has no span head: load it with AutoModelForQuestionAnswering."
            )
        self.model = model
        self.tokenizer = tokenizer
        self.training = model.training
        self.family = model.config.model_type
        self.works_on_mps = self.family in STACKS
        has_types = "token_type_ids" in tokenizer.model_input_names or self.family in ALWAYS_TYPED
        self.uses_types = "token_type_ids" in arguments and has_types
        # A probe shows where this tokenizer puts its special tokens around a question and a passage.
        probe = tokenizer("a", "a", return_token_type_ids=True)
        self.template = list(zip(probe.sequence_ids(), probe.input_ids, probe.token_type_ids, strict=True))
        positions = getattr(model.config, "max_position_embeddings", -1)  # RoBERTa reserves two of them
        longest = min(384, tokenizer.model_max_length, positions - 2 if positions > 0 else 384)
        self.window_tokens = longest - tokenizer.num_special_tokens_to_add(pair=True)

    @classmethod
    def from_pretrained(cls, name: str, *, new_head: bool = False) -> Self:
        from transformers import AutoModelForQuestionAnswering

        try:
            model, tokenizer, missing = open_checkpoint(AutoModelForQuestionAnswering, name)
        except (OSError, ValueError) as error:
            raise OSError(
                f"Could not load the reader {name!r}: check that it is a folder or a Hugging Face model for "
                f"question answering, and that the network is up. ({first_line(error)})"
            ) from error
        if missing and not new_head:
            raise ValueError(
                f"{name!r} has no trained span head: choose a model fine-tuned for extractive question "
                "answering, or give it a head with `lab.new_reader` (`train --new`) and train that."
            )
        if new_head and not missing:
            raise ValueError(f"{name!r} has a span head already: name a plain encoder, or load it as it is.")
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers makes an empty one silently
            raise ValueError(f"{name!r} has no tokenizer: save one there with `tokenizer.save_pretrained`.")
        release_files(model)
        return cls(model, tokenizer)

    @property
    def half_precisions(self) -> tuple[str, ...]:  # type: ignore[override]
        is_wide = getattr(self.model.config, "hidden_size", 0) >= NARROW
        if not (is_wide and next(self.parameters()).dtype == torch.float32):
            return ()
        return ("bfloat16",) if self.family in BEYOND_FLOAT16 else HALF

    def within_memory(self, work: Callable[[], Result]) -> Result:
        # In float32, a transformer is as fast without oneDNN, and takes less memory.
        with without_onednn() if self.precision == "float32" else nullcontext():
            return super().within_memory(work)

    def tokenize(self, text: str) -> Tokens:
        tokens = self.tokenizer(
            text,
            add_special_tokens=False,
            split_special_tokens=True,  # "[SEP]" in a passage is text
            return_offsets_mapping=True,
            verbose=False,
        )
        return Tokens(tokens["input_ids"], tokens["offset_mapping"])

    @cached_property
    def spellings(self) -> list[str]:
        # Decoding each token after a known word shows whether it starts a word, under any subword scheme.
        anchor = self.tokenize("a").ids
        special = set(self.tokenizer.all_special_ids)
        backend = self.tokenizer.backend_tokenizer
        skip = len(backend.decode(anchor, skip_special_tokens=False))
        pairs = [[*anchor, i] for i in range(len(self.tokenizer))]
        decoded = [text[skip:] for text in backend.decode_batch(pairs, skip_special_tokens=False)]
        return [
            text
            if i not in special and text.strip() and text.isprintable() and not reserved(text.strip())
            else ""
            for i, text in enumerate(decoded)
        ]

    def embedding_table(self) -> EmbeddingTable:
        vectors = self.model.get_input_embeddings().weight
        rows = min(len(vectors), len(self.spellings))
        return EmbeddingTable(self.spellings[:rows], vectors[:rows])

    def forward(self, batch: Batch, soft: Tensor | None = None) -> tuple[Tensor, ...]:
        if self not in batch.kept:
            batch.kept[self] = self._inputs(batch)
        inputs, start, places = batch.kept[self]
        if soft is not None:
            inputs = dict(inputs)
            embed = self.model.get_input_embeddings()
            ids = inputs.pop("input_ids")
            inputs["inputs_embeds"] = embedded = batch.fill_slots(
                embed(ids), embed(batch.candidates), soft, start
            )
            if self.model.config.is_encoder_decoder:  # the decoder reads the same text, one token late
                opening = ids.gather(1, inputs["attention_mask"].sum(1, keepdim=True) - 1)
                if self.family != "mbart":  # which opens with its last token, the language's code
                    opening = torch.full_like(opening, self.model.config.decoder_start_token_id)
                inputs["decoder_inputs_embeds"] = torch.cat([embed(opening), embedded[:, :-1]], dim=1)
        output = self._run(inputs)
        # A forked model gives two readings, one after the other along the batch.
        starts = output.start_logits.split(len(places))
        ends = output.end_logits.split(len(places))
        return tuple(side.gather(1, places) for reading in zip(starts, ends, strict=True) for side in reading)

    def _run(self, inputs: dict[str, Tensor]) -> Any:
        kind = self.device.type
        if self.family != "deberta" or not torch.is_autocast_enabled(kind):
            return self.model(**inputs)
        # Its mask takes its lowest value from this bias's type, and float32's fits into no other.
        biases = {name: p for name, p in self.model.named_parameters() if name.endswith("q_bias")}
        halved = {name: bias.to(torch.get_autocast_dtype(kind)) for name, bias in biases.items()}
        return torch.func.functional_call(self.model, halved, kwargs=inputs)

    def _inputs(self, batch: Batch) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """The model's arguments; where each passage starts in them; and where the wanted logits lie."""
        ids, types, starts = zip(*map(self._frame, batch.windows), strict=True)
        input_ids, mask = padded(ids, batch.device, self.tokenizer.pad_token_id or 0)
        inputs = {"input_ids": input_ids, "attention_mask": mask.long()}
        if self.uses_types:
            inputs["token_type_ids"] = padded(types, batch.device)[0]
        if self.family == "longformer":  # given ids, it attends globally to all before the first separator
            separators_so_far = (input_ids == self.tokenizer.sep_token_id).cumsum(1)
            inputs["global_attention_mask"] = (separators_so_far == 0).long()
        start = torch.tensor(starts, device=batch.device)[:, None]
        places = start + torch.arange(batch.passage.shape[1], device=batch.device)
        if batch.abstains:  # at [CLS], which XLNet puts last
            is_null = input_ids == (self.tokenizer.cls_token_id or -1)
            places = torch.cat([places, is_null.long().argmax(1, keepdim=True)], 1)
        return inputs, start, places.clamp(max=input_ids.shape[1] - 1)

    def _frame(self, window: Window) -> tuple[list[int], list[int], int]:
        """A window among its special tokens: their ids, their types, and where the passage starts."""
        texts = {QUESTION: window.source.question.ids, PASSAGE: window.ids}
        ids: list[int] = []
        types: list[int] = []
        for part, token, token_type in self.template:
            if part == PASSAGE and part in texts:
                start = len(ids)
            tokens = [token] if part is None else texts.pop(part, [])  # the probe's word may have been split
            ids += tokens
            types += [token_type] * len(tokens)
        return ids, types, start

    def save_weights(self, folder: Path) -> None:
        save_checkpoint(self.model, self.tokenizer, folder)

    @classmethod
    def restore(cls, folder: Path, settings: dict[str, Any]) -> Self:
        return cls.from_pretrained(str(folder))


def reserved(spelling: str) -> bool:
    """Part of a character's bytes, or one of BERT's spare rows: neither can be written as text."""
    return "\ufffd" in spelling or spelling.startswith("[unused")
