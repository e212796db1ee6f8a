"""The Reader base class: text with optional soft slots in, span probabilities out (Liu et al., eq. 2)."""

import hashlib
import json
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import torch
from safetensors.torch import load_model, save_file
from torch import Tensor, nn
from tqdm import tqdm

from .._runtime import hardware, storage
from ..examples import Example, Judge, Prediction, as_list
from .batch import Batch, Encoded, Layout, StartEnd, Tokens, Window, cut_windows, group_by_length
from .spans import best_spans, gold_loss

CONFIG_FILE = "reader.json"
LIMITS = ("window_tokens", "window_overlap", "max_question_tokens", "max_answer_tokens")
FEWEST_TOKENS = 128  # a pass always takes one window, however small its budget
WORTH_A_PASS = 4096  # tokens that a large GPU reads in the time that it takes to start a pass
WORTH_A_KERNEL = 512  # and a CPU in half precision, which builds its kernels anew for each shape

Result = TypeVar("Result")


class EmbeddingTable(NamedTuple):
    """Row i of `vectors` embeds the token spelt `spellings[i]`.

    A spelling starts with a space if the token starts a word (" bridge"), has none if it continues one
    ("s"), and is empty if an attack must not write the token (padding, unknown).
    """

    spellings: Sequence[str]
    vectors: Tensor


class Reader(nn.Module, ABC):
    """An extractive reader. A subclass writes `tokenize`, `embedding_table` and `forward`.

    It passes its constructor's arguments on to this one as `settings`, and is rebuilt from them on loading.
    """

    architectures: ClassVar[dict[str, type["Reader"]]] = {}

    window_tokens = 384  # question and passage together
    window_overlap = 128
    max_question_tokens = 64
    max_answer_tokens = 30
    learning_rate = 2e-3
    batch_size = 8
    asked_precision = "auto"
    half_precisions: tuple[str, ...] = ()  # those in which it is right, and quicker than in float32
    works_on_mps = False
    abstains = False  # whether it may give no answer
    writes = False  # whether it gives only answers, as text of its own
    judge: Judge | None = None  # a user's own measure for those
    can_be_saved = True
    origin = "a reader of your own"  # what a report calls the model
    halvings = 0  # of `batch_tokens`, after memory ran out

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        try:
            json.dumps(settings)  # found out now, not when a trained reader is saved
        except TypeError as error:
            raise TypeError(f"A reader's settings are saved as JSON, but: {error}.") from None
        self.settings = settings

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        Reader.architectures[cls.__name__] = cls

    @abstractmethod
    def tokenize(self, text: str) -> Tokens:
        """The token ids of `text`, and their character offsets."""

    @abstractmethod
    def embedding_table(self) -> EmbeddingTable:
        """Every token's spelling and input vector."""

    @abstractmethod
    def forward(self, batch: Batch, soft: Tensor | None = None) -> tuple[Tensor, ...]:
        """Start and end logits, each shaped like `batch.passage`. Give `soft` to `batch.fill_slots`."""

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        trainable = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.AdamW(trainable, lr=learning_rate, fused=True)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def precision(self) -> str:
        """Of the arithmetic, and never of the weights. Set to "auto", it follows the device."""
        return hardware.choose_precision(self.asked_precision, self.device, self.half_precisions)

    @precision.setter
    def precision(self, name: str) -> None:
        hardware.choose_precision(name, self.device, self.half_precisions)
        self.asked_precision = name

    @property
    def batch_tokens(self) -> int:
        return hardware.tokens_in_a_pass(self.device) >> self.halvings

    def passes(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """The indices of texts of these `lengths`, a pass at a time."""
        budget = self.batch_tokens
        fewest = WORTH_A_PASS if budget > 2 * WORTH_A_PASS else WORTH_A_KERNEL * (self.precision != "float32")
        return group_by_length(lengths, budget, fewest)

    def within_memory(self, work: Callable[[], Result]) -> Result:
        """`work()`, begun again with passes half as large whenever memory runs out."""
        from accelerate.utils.memory import clear_device_cache

        while True:
            try:
                return work()
            except RuntimeError as error:
                if not hardware.is_out_of_memory(error):
                    raise
            if self.batch_tokens < FEWEST_TOKENS:
                raise MemoryError(
                    f"{self.device} runs out of memory on a single passage. Free some, or try a smaller "
                    "reader or another device."
                )
            self.halvings += 1
            clear_device_cache(garbage_collection=True)
            warnings.warn(f"Memory ran out, so a pass now takes {self.batch_tokens} tokens.", stacklevel=2)

    @contextmanager
    def one_job(self) -> Iterator[None]:
        """Passes that a shortage of memory made smaller stay so until the job ends, and no longer."""
        halvings = self.halvings
        try:
            yield
        finally:
            self.halvings = halvings

    def prepare(self, examples: Sequence[Example], *, progress: bool = False) -> None:
        """Called before many examples are read, for work that is quicker in bulk."""

    def encode(self, example: Example) -> Encoded:
        """`example` as this reader's tokens."""
        question, passage = (
            self._tokens(text, example) for text in (example.question.strip(), example.context)
        )
        limit = min(self.max_question_tokens, self.window_tokens // 2)
        if len(question.ids) > limit:
            warnings.warn(f"The question of {example.question_id!r} is cut to {limit} tokens.", stacklevel=1)
            question = Tokens(question.ids[:limit], question.offsets[:limit])
        return Encoded(example, question, passage)

    def _tokens(self, text: str, example: Example) -> Tokens:
        ids, offsets = self.tokenize(text)
        # Some tokenizers count the space before a word as part of it.
        offsets = [(end - len(text[start:end].lstrip()), end) for start, end in offsets]
        if any(start < end for start, end in offsets):
            return Tokens(ids, offsets)
        # Tokenizers drop zero-width spaces and the like. One such example must not stop the others.
        warnings.warn(
            f"The reader finds no tokens in the question or passage of {example.id!r}.", stacklevel=1
        )
        return Tokens(self.tokenize("?").ids[:1], [(0, len(text))])

    def windows(self, source: Encoded, owner: int) -> list[Window]:
        """The stretches that are read of `source`, example number `owner`. The answer lies in one."""
        whole = range(len(source.passage.ids))
        return cut_windows(source, owner, whole, size=self.window_tokens, overlap=self.window_overlap)

    def log_probs(self, encoded: Sequence[Encoded], soft: Tensor | None = None) -> StartEnd:
        """Start and end log-probabilities over each whole passage of `encoded`: (examples, tokens) each.

        `soft` is (examples, slots, candidates): each slot's weights over its example's candidates. If the
        reader abstains, a last column stands for no answer.
        """
        return StartEnd(*self.read_windows(encoded, soft))

    def lay_out(self, encoded: Sequence[Encoded]) -> Layout:
        windows = [window for owner, source in enumerate(encoded) for window in self.windows(source, owner)]
        groups = self.passes([len(window) for window in windows])
        return Layout(encoded, [Batch([windows[i] for i in g], self.device, self.abstains) for g in groups])

    def read_windows(self, encoded: Sequence[Encoded], soft: Tensor | None = None) -> list[Tensor]:
        """Each of `forward`'s outputs, joined over an example's windows and normalised."""
        layout = encoded if isinstance(encoded, Layout) else self.lay_out(encoded)
        soft = None if soft is None else soft.to(self.device)
        with hardware.arithmetic(self.device, self.precision):
            outputs = [self(batch, soft) for batch in layout.batches]
        sides = list(zip(*outputs, strict=True))
        return [side for i in range(0, len(sides), 2) for side in layout.join(sides[i], sides[i + 1])]

    def loss(self, encoded: Sequence[Encoded]) -> Tensor:
        """The cross-entropy of each of `encoded`, with the probability of several gold answers summed."""
        return gold_loss(self.log_probs(encoded), encoded)

    def decode(self, encoded: Sequence[Encoded], spans: StartEnd, *, k: int = 1) -> list[list[Prediction]]:
        starts, ends = torch.stack(spans).detach().cpu()  # one wait for the device, not one for each example
        return [
            best_spans(source, start, end, k=k, longest=self.max_answer_tokens, abstains=self.abstains)
            for source, start, end in zip(encoded, starts, ends, strict=True)
        ]

    def top_spans(
        self, examples: Sequence[Example], *, k: int = 5, progress: bool = False
    ) -> list[list[Prediction]]:
        """The `k` likeliest spans for each of `examples`, best first. `progress` shows a bar."""
        return self.read_each(examples, partial(self.decode, k=k), progress=progress)

    def read_each(
        self,
        examples: Sequence[Example],
        decode: Callable[[Sequence[Encoded], StartEnd], list[Result]],
        *,
        progress: bool = False,
    ) -> list[Result]:
        if not (examples := as_list(examples)):
            return []
        self.prepare(examples, progress=progress)
        found: dict[int, Result] = {}
        sizes = [len(example.question) + len(example.context) for example in examples]
        bar = tqdm(total=len(examples), desc="reading", unit="question", disable=not progress)
        with self.one_job(), self.evaluating(), torch.no_grad(), bar:
            # Enough text at once that `log_probs` finds windows of like length to put together.
            for group in group_by_length(sizes, 64 * self.batch_tokens, fewest=64 * self.batch_tokens):
                encoded = [self.encode(examples[i]) for i in group]
                spans = self.within_memory(partial(self.log_probs, encoded))
                found.update(zip(group, decode(encoded, spans), strict=True))
                bar.update(len(group))
        return [found[i] for i in range(len(examples))]

    def predict(self, examples: Sequence[Example], *, progress: bool = False) -> list[Prediction]:
        """The answer to each of `examples`: an empty text if the reader abstains. `progress` shows a bar."""
        return [spans[0] for spans in self.top_spans(examples, k=1, progress=progress)]

    def gradient_source(self, example: Example) -> "Reader":
        """The part whose gradients an attack on `example` follows. Verdicts always come from `predict`."""
        return self

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Switch dropout off for a while, and leave every module in the mode it had."""
        modes = {module: module.training for module in self.modules()}
        if any(modes.values()):
            self.eval()
        try:
            with hardware.frozen_weights(self.device):
                yield
        finally:
            for module in (module for module, mode in modes.items() if module.training != mode):
                module.training = modes[module]

    def fingerprint(self) -> str:
        """A short digest of the weights and settings."""
        digest = hashlib.sha256(storage.fingerprint(self._config()).encode())
        for _, tensor in sorted(self.state_dict().items()):
            digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()[:16]

    def _config(self) -> dict[str, Any]:
        limits = {name: getattr(self, name) for name in LIMITS}
        config = {"architecture": type(self).__name__, "settings": self.settings, "limits": limits}
        return config | ({"abstains": True} if self.abstains else {})

    def save(self, folder: storage.PathLike, *, overwrite: bool = False) -> None:
        """Write a `folder` for `lab.load_reader`, with no code in it. `overwrite` replaces an earlier one."""
        with storage.atomic(folder, overwrite=overwrite, marker=CONFIG_FILE) as scratch:
            storage.write_record(scratch / CONFIG_FILE, "reader", {"abstains": False} | self._config())
            self.save_weights(scratch)

    def save_weights(self, folder: Path) -> None:
        # Copies, because cuDNN packs a recurrent layer's weights into one buffer. Tied ones are stored once.
        named = {id(tensor): (name, tensor) for name, tensor in self.state_dict(keep_vars=True).items()}
        copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in named.values()}
        save_file(copies, folder / "model.safetensors")

    @classmethod
    def restore(cls, folder: Path, settings: dict[str, Any]) -> Self:
        reader = cls(**settings)
        load_model(reader, folder / "model.safetensors")
        return reader


def saved_reader(folder: Path) -> Reader:
    """The reader that `save` wrote into `folder`."""
    config = storage.read_record(folder / CONFIG_FILE, "reader")
    if config["architecture"] not in Reader.architectures:
        raise ValueError(f"{folder} holds a {config['architecture']}: define or import that class first.")
    reader = Reader.architectures[config["architecture"]].restore(folder, config["settings"])
    for name in LIMITS:
        setattr(reader, name, config["limits"][name])
    reader.abstains = config.get("abstains", False)
    return reader
