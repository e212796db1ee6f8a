"""Training the guard's checker: to be sure of a sentence that answers the question, and of no other."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import softplus

from mrc_lab import records
from mrc_lab.attacks import MixedAttack
from mrc_lab.attacks.rules.counterparts import negated_question, true_counterparts
from mrc_lab.attacks.rules.parsing import parse
from mrc_lab.data import subsample
from mrc_lab.defences.guard.checker import CHECKER, CHECKERS_BASE, save_lora
from mrc_lab.defences.guard.stretches import overlap, pieces, tails
from mrc_lab.examples import Example, random_for
from mrc_lab.highlight import Span
from mrc_lab.metrics import contains_answer
from mrc_lab.readers import HuggingFaceReader, Reader
from mrc_lab.readers.batch import Encoded
from mrc_lab.readers.spans import gold_masks, span_log_prob
from mrc_lab.training.fit import Schedule
from mrc_lab.training.run import with_validation

from .setup import Part, Setup

QUESTIONS = 16_000
SCHEDULE = Schedule(epochs=1, batch_size=32, learning_rate=5e-4, check_every=100)
LORA = {"r": 16, "lora_alpha": 32, "target_modules": r".*layer\.[2-9]\..*(query|key|value|dense)"}
DISTRACTORS = MixedAttack(rules=0.8, answer_starts=0.2)
# The share of the questions that give each kind of sentence. All give the one that answers.
SHARES = {"other": 0.8, "tail": 0.6, "distractor": 0.8, "counterpart": 0.6, "negated": 0.15}
LONGEST = 400  # characters


def answering(example: Example) -> Example | None:
    """The piece of the passage that holds the answer, alone."""
    gold = example.answers[0]
    holding = (span for span in pieces(example.context) if span[0] <= gold.start and gold.end <= span[1])
    return next((example.excerpt([span]) for span in holding), None)


def unanswerable(question: str, text: str, name: str) -> Example:
    return Example(name, question, text, unanswerable=True)


def likeliest_other(example: Example, spans: Sequence[Span], kind: str) -> Example | None:
    """Of the stretches without the answer, the one most like the question."""
    gold = example.answers[0]
    texts = (example.context[start:end] for start, end in spans if start >= gold.end or end <= gold.start)
    others = [text for text in texts if not contains_answer(text, example)]
    if not others:
        return None
    text = max(others, key=lambda text: overlap(example.question, text))
    return unanswerable(example.question, text, f"{example.id}-{kind}")


def training_sentences(reader: Reader, examples: Sequence[Example], seed: int) -> Iterator[Example | None]:
    """Single sentences, each with its answer or as unanswerable."""

    def drawn(kind: str) -> list[Example]:
        return [
            e for e in examples if random_for(e, seed + list(SHARES).index(kind) + 10).random() < SHARES[kind]
        ]

    yield from map(answering, examples)
    yield from (likeliest_other(e, pieces(e.context), "other") for e in drawn("other"))
    for e in drawn("tail"):
        spans = [tail for piece in pieces(e.context) for tail in tails(e.question, e.context, piece)]
        yield likeliest_other(e, [span for span in spans if span not in pieces(e.context)], "tail")
    for edit in DISTRACTORS.edits(reader, drawn("distractor"), seed=seed):
        if edit.example and edit.example.insertion:
            yield unanswerable(edit.original.question, edit.example.insertion.text, edit.example.id)
    yield from map(answering, true_counterparts(drawn("counterpart"), seed=seed))
    for parsed in filter(None, parse(drawn("negated"))):  # "covers fire" does not say what is not covered
        question = negated_question(parsed.question)
        own = answering(parsed.example)
        if question and own:
            yield unanswerable(question, own.context, f"{own.id}-negated")


def checker_loss(reader: Reader, encoded: Sequence[Encoded]) -> Tensor:
    """SQuAD 2.0's loss, and a logistic one on the score that the guard compares with its threshold."""
    with reader.evaluating():  # dropout is slow on a CPU, and one epoch does not need it
        spans = reader.log_probs(encoded)
    answerable = spans.start.new_tensor([bool(source.example.answers) for source in encoded]).bool()
    gold = span_log_prob(spans, gold_masks(encoded, spans.start))
    both = torch.stack(spans)  # (2 ends, sentences, tokens and no answer)
    score = (both[..., :-1].amax(-1) - both[..., -1]).sum(0)
    return -gold + softplus(torch.where(answerable, -score, score) / 2)


def declare(setup: Setup) -> dict[str, Any]:
    return {
        "model": CHECKERS_BASE,
        "settings": asdict(SCHEDULE) | {"lora": LORA, "shares": SHARES},
        "attack": DISTRACTORS.settings(),
        "sizes": {"questions": setup.few(QUESTIONS), "characters": LONGEST},
    }


def train_checker(setup: Setup) -> dict[str, Any]:
    """With `--keep`, this writes the adapter that comes with the package."""
    from peft import LoraConfig, get_peft_model

    seed = setup.seed
    reader = setup.reader(CHECKERS_BASE, abstains=True)
    assert isinstance(reader, HuggingFaceReader)
    kept, _ = with_validation(setup.examples("squad-train"), None, size=1, seed=seed)
    questions = subsample(kept, setup.few(QUESTIONS), seed=seed)
    sentences = [e for e in training_sentences(reader, questions, seed) if e and len(e.context) <= LONGEST]
    record = records.provenance(reader, sentences, seed=seed)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        adapted = get_peft_model(reader.model, LoraConfig(**LORA))  # changes the reader's model in place
    history = setup.train(reader, sentences, [], SCHEDULE, seed, loss=checker_loss)
    if setup.keep:
        save_lora(adapted, record["reader_fingerprint"], Path(setup.keep, CHECKER))
    reader.model = adapted.merge_and_unload()
    summary = {"questions": len(questions), "sentences": len(sentences)}
    summary["unanswerable"] = sum(sentence.unanswerable for sentence in sentences)
    return record | {"history": history, "summary": summary}


PARTS = {"training": Part(train_checker, declare)}
