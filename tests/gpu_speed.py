"""The paper's attack and a training step on a BERT-base of random weights, beside the bare model's passes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from types import SimpleNamespace
from typing import Any

import bare_host
import tiny
import torch
import transformers
from torch import Tensor, nn

import mrc_lab as lab
from mrc_lab._runtime.hardware import arithmetic
from mrc_lab.readers.huggingface import HuggingFaceReader

VOCABULARY = 30_522  # BERT's tokens
SQUAD = 87_599  # training questions
BATCH = 128
HOST_STEPS = 200
TOY = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}


class Free(nn.Module):
    """A model that costs next to nothing, so that all the time is the host's."""

    def __init__(self) -> None:
        super().__init__()
        self.config = transformers.BertConfig(hidden_size=2)
        self.embed = nn.Embedding(VOCABULARY, 2)

    def get_input_embeddings(self) -> nn.Module:
        return self.embed

    def forward(
        self, input_ids: Any = None, inputs_embeds: Any = None, start_positions: Any = None, **_: Any
    ) -> Any:
        start, end = (self.embed(input_ids) if inputs_embeds is None else inputs_embeds).unbind(-1)
        return SimpleNamespace(start_logits=start, end_logits=end)


def questions(count: int) -> list[lab.Example]:
    """The sample's, each filled up from a second passage to the length of SQuAD's."""
    pairs = zip(cycle(tiny.SAMPLE[:30]), cycle(tiny.SAMPLE[29::-1]))
    return [
        lab.Example(str(number), own.question, f"{own.context} {other.context}"[:800], own.answers)
        for number, (own, other) in enumerate(islice(pairs, count))
    ]


def seconds(work: Callable[[], object], device: torch.device) -> float:
    wait = torch.cuda.synchronize if device.type == "cuda" else lambda: None
    wait()
    began = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - began


@contextmanager
def passes_of(model: nn.Module) -> Iterator[list[tuple[Tensor, bool]]]:
    """Each pass's mask, and whether a backward pass follows. Copies of the model add to the same list."""
    passes: list[tuple[Tensor, bool]] = []

    def note(_: nn.Module, __: tuple, inputs: dict[str, Tensor]) -> None:
        passes.append((inputs["attention_mask"], torch.is_grad_enabled()))

    with model.register_forward_pre_hook(note, with_kwargs=True):
        yield passes


def bare_pass(reader: Any, mask: Tensor, *, backward: bool, to_weights: bool) -> None:
    inputs = reader.model.get_input_embeddings()(mask)  # any ids will do
    with torch.set_grad_enabled(backward):
        with arithmetic(reader.device, reader.precision):
            output = reader.model(inputs_embeds=inputs, attention_mask=mask)
        total = (output.start_logits + output.end_logits).float().mean()
    if backward:
        total.backward(inputs=None if to_weights else [inputs])


def beside_the_bare_model(reader: Any, work: Callable[[], object], *, trains: bool) -> dict[str, float]:
    with passes_of(reader.model) as passes:
        whole = seconds(work, reader.device)

    def replay() -> None:
        for mask, backward in passes:
            reader.zero_grad()
            bare_pass(reader, mask, backward=backward, to_weights=trains)

    reader.train(trains)
    bare = seconds(replay, reader.device)
    reader.eval().zero_grad()
    rows = sum(len(mask) for mask, backward in passes if backward)
    return {"seconds": whole, "bare_seconds": bare, "share_in_model": bare / whole, "example_steps": rows}


def on_the_gpu(toy: bool) -> dict[str, Any]:
    config = transformers.BertConfig(vocab_size=VOCABULARY, **TOY if toy else {})
    model = transformers.BertForQuestionAnswering(config).eval()
    reader = lab.load_reader(model, tokenizer=tiny.word_piece_tokenizer(spare=VOCABULARY), device="cuda")
    recipe = lab.Recipe.paper()
    attacked = 4 if toy else BATCH
    steps = 2 if toy else 200

    def attack(count: int, steps: int) -> object:
        return lab.attack(reader, questions(count), lab.GradientAttack.paper(max_steps=steps, threshold=None))

    def train(steps: int) -> object:
        data = questions(steps * recipe.batch_size)
        return lab.train(reader, data, validation=[], epochs=1, batch_size=recipe.batch_size)

    attack(attacked, 2)  # the first passes load kernels
    train(2)
    attacking = beside_the_bare_model(reader, lambda: attack(attacked, steps), trains=False)
    training = beside_the_bare_model(reader, lambda: train(steps), trains=True)
    each = recipe.attacked * SQUAD
    trained_on = sum(recipe.epochs * (SQUAD + each * (done + 1)) for done in range(recipe.iterations))
    sizes = (
        (attacking, recipe.iterations * each * lab.GradientAttack.paper().max_steps),
        (training, trained_on),
    )
    for part, size in sizes:
        part["hours_for_the_paper"] = size * part["seconds"] / part["example_steps"] / 3600
    return {
        "gpu": torch.cuda.get_device_name(),
        "precision": reader.precision,
        "attack": attacking,
        "training": training,
    }


def on_the_host(steps: int) -> dict[str, float]:
    """Milliseconds for each example and step, with the vocabularies and verdicts shared among the steps."""

    class Roomy(HuggingFaceReader):
        batch_tokens = 2**16  # as on a large GPU

    reader = Roomy(Free().eval(), tiny.word_piece_tokenizer(spare=VOCABULARY))
    examples = questions(BATCH)
    reader.embedding_table()

    def timed(threshold: float | None) -> float:
        attack = lab.GradientAttack.paper(max_steps=steps, threshold=threshold)
        results = []
        took = seconds(lambda: results.extend(lab.attack(reader, examples, attack)), reader.device)
        return 1000 * took / sum(result.cost.backward for result in results)

    return {"steps": steps, "to_the_end_ms": timed(None), "stopping_early_ms": timed(1.5)}


def measure(*, host_only: bool, toy: bool) -> dict[str, Any]:
    torch.manual_seed(0)
    with bare_host.without_language_data([word for word in tiny.WORDS if word.isalpha()]):
        return {"host": on_the_host(2 if toy else HOST_STEPS)} | ({} if host_only else on_the_gpu(toy))


def describe(summary: dict[str, Any]) -> str:
    lines = [
        "The host's time for each example and step, at batch {}: {to_the_end_ms:.3f} ms over {steps} steps, "
        "and {stopping_early_ms:.3f} ms with the stopping rule.".format(BATCH, **summary["host"])
    ]
    if "gpu" in summary:
        lines.append("BERT-base on {gpu}, in {precision}:".format(**summary))
        lines += [
            "  {}: {seconds:.1f} s, and {bare_seconds:.1f} s for the bare model's passes: "
            "{share_in_model:.0%} of the time is the model's.".format(part, **summary[part])
            for part in ("attack", "training")
        ]
        hours = [summary[part]["hours_for_the_paper"] for part in ("attack", "training")]
        lines.append(
            "The paper's whole run would take at most {:.1f} hours: {:.1f} to attack and {:.1f} to train, "
            "without its checks on held-out data.".format(sum(hours), *hours)
        )
    return "\n".join(lines)
