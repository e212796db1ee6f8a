"""A Hugging Face language model, as a reader."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch

from .._runtime import hardware
from ..examples import Example
from ..replies.wrappers import REASONING_END, is_still_reasoning
from .free_form import MORE_TOKENS, PROMPT, Failure, FreeFormReader, filled
from .local import LocalReader, evaluating
from .pretrained import adapter_config, base_of, open_checkpoint, quiet_transformers, save_checkpoint

TOKEN_IDS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id", "forced_bos_token_id")
WITHOUT_THINKING = {"enable_thinking": False, "thinking": False}  # a template ignores what it does not know
TOKENS_IN_A_PASS = 4096  # a CPU needs so many to generate quickly, and a GPU's cache grows with them
SMALL_MODEL = 1e7  # parameters, under which half precision saves nothing
# They have no effect on a language model, but its recorded fingerprints include them.
RECORDED_LIMITS = {"window_tokens": 384, "window_overlap": 128, "max_question_tokens": 64}


class GenerativeReader(FreeFormReader, LocalReader):
    """Greedy decoding from `prompt`, inside the model's chat template if it has one."""

    prompt = PROMPT
    max_answer_tokens = 256

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model = model
        self.tokenizer = tokenizer
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        if model.dtype == torch.float32 and model.num_parameters() > SMALL_MODEL:
            self.half_precisions = ("bfloat16",)

    @property
    def device(self) -> torch.device:
        return self.model.device

    def to(self, device: str | torch.device) -> Self:
        self.model.to(device)
        return self

    @property
    def batch_tokens(self) -> int:
        return TOKENS_IN_A_PASS >> self.halvings

    def set_options(self, options: dict[str, Any]) -> None:
        if set(options) - {"max_tokens"} or not all(type(n) is int and n > 0 for n in options.values()):
            raise ValueError(f"{self.origin} takes one option, max_tokens, which is a number above 0.")
        self.max_answer_tokens = options.get("max_tokens", self.max_answer_tokens)

    def _named_weights(self) -> Mapping[str, torch.Tensor]:
        return self.model.state_dict()

    def _config(self) -> dict[str, Any]:
        limits = RECORDED_LIMITS | {"max_answer_tokens": self.max_answer_tokens}
        return super()._config() | {"limits": limits, "prompt": self.prompt}

    def _apply_config(self, config: dict[str, Any]) -> None:
        self.max_answer_tokens = config["limits"]["max_answer_tokens"]
        self.prompt = config["prompt"]

    def save_weights(self, folder: Path) -> None:
        save_checkpoint(self.model, self.tokenizer, folder)

    @classmethod
    def restore(cls, folder: Path, settings: dict[str, Any]) -> Any:
        reader = language_model(str(folder))
        if reader is None:
            raise ValueError(f"The language model in {folder} is incomplete. Copy it again.")
        return reader

    @property
    def context_length(self) -> int:
        return getattr(self.model.config.get_text_config(decoder=True), "max_position_embeddings", 4096)

    def token_ids(self, example: Example) -> list[int]:
        text = filled(self.prompt, example)
        for special in self.tokenizer.all_special_tokens:  # in a passage, they are text
            text = text.replace(special, f"{special[:1]} {special[1:]}")
        is_chat = bool(self.tokenizer.chat_template)
        if is_chat:
            turn = [{"role": "user", "content": text}]
            text = self.tokenizer.apply_chat_template(
                turn, tokenize=False, add_generation_prompt=True, **WITHOUT_THINKING
            )
        ids = self.tokenizer(text, add_special_tokens=not is_chat, verbose=False).input_ids
        if len(ids) >= self.context_length:
            raise ValueError(
                f"The prompt for {example.id!r} has {len(ids)} tokens, and {self.origin} takes "
                f"{self.context_length}."
            )
        return ids

    def replies(self, examples: Sequence[Example]) -> Iterator[tuple[int, str | Failure]]:
        waiting = dict(enumerate(map(self.token_ids, examples)))

        def next_pass() -> list[tuple[int, str | Failure]]:
            indices = list(waiting)
            group = [indices[i] for i in next(self.passes([len(ids) for ids in waiting.values()]))]
            # A prompt that leaves no room for a whole reply must not shorten the others' too.
            group = group[:1] if self.room_after(waiting[group[0]]) < self.max_answer_tokens else group
            return list(zip(group, self.generate([waiting[i] for i in group]), strict=True))

        while waiting:
            for index, reply in self.within_memory(next_pass):
                del waiting[index]
                yield index, reply

    def room_after(self, prompt: list[int]) -> int:
        used = 0 if self.model.config.is_encoder_decoder else len(prompt)
        return min(self.max_answer_tokens, self.context_length - used)

    @contextmanager
    def greedy(self) -> Iterator[set[int]]:
        """Set the checkpoint's own way of decoding aside, and give the tokens that end a reply.

        Its penalty on repetition, above all, would punish copying from the passage.
        """
        from transformers import GenerationConfig

        own = self.model.generation_config
        ids = {name: getattr(own, name, None) for name in TOKEN_IDS}
        named = ids["eos_token_id"] if isinstance(ids["eos_token_id"], list) else [ids["eos_token_id"]]
        ends = {*named, self.tokenizer.eos_token_id} - {None}
        self.model.generation_config = GenerationConfig(**ids | {"eos_token_id": sorted(ends) or None})
        try:
            yield ends
        finally:
            self.model.generation_config = own

    def generate(self, prompts: list[list[int]]) -> list[str | Failure]:
        continues = not self.model.config.is_encoder_decoder
        side = "left" if continues else "right"
        with (
            evaluating(self.model, self.device),
            hardware.arithmetic(self.device, self.precision),
            quiet_transformers(),
        ):
            inputs = self.tokenizer.pad({"input_ids": prompts}, padding_side=side, return_tensors="pt")
            with self.greedy() as ends:
                longest = min(map(self.room_after, prompts))
                output = self.model.generate(**inputs.to(self.device), max_new_tokens=longest)
        written = output[:, inputs.input_ids.shape[1] if continues else 1 :].tolist()
        return [self.reply(prompt, own, ends) for prompt, own in zip(prompts, written, strict=True)]

    def reply(self, prompt: list[int], written: list[int], ends: set[int]) -> str | Failure:
        length = next((i for i, token in enumerate(written) if token in ends), len(written))
        # Special tokens may mark the reasoning, and the template may have opened it.
        opened = "<think>" if is_still_reasoning(self.tokenizer.decode(prompt[-6:])) else ""
        text = REASONING_END.split(opened + self.tokenizer.decode(written[:length]))[-1]
        is_whole = length < len(written)
        if is_still_reasoning(text):
            return Failure(f"it did not get past its reasoning. {MORE_TOKENS}")
        special = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        text = re.sub("|".join(map(re.escape, special)), "", text).strip()
        if not self.tokenizer.chat_template and "\n" in text:  # it goes on to ask its own questions
            return text.partition("\n")[0]
        return text if is_whole else Failure(f"its reply was cut off. {MORE_TOKENS}")


def generates(architecture: str) -> bool:
    return architecture.endswith(("ForCausalLM", "ForConditionalGeneration", "LMHeadModel"))


def language_model(name: str) -> GenerativeReader | None:
    """None if that is not what `name` is."""
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

    try:
        config = AutoConfig.from_pretrained(base_of(name), trust_remote_code=False)
        task = (adapter_config(name) or {}).get("task_type")
    except (OSError, ValueError):
        return None
    if task == "QUESTION_ANS" or not any(map(generates, config.architectures or ())):
        return None
    kind = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    model, tokenizer, _ = open_checkpoint(kind, name)
    return GenerativeReader(model, tokenizer)
