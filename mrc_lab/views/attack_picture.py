"""One step of the gradient attack, drawn: what the attack lab shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ..attacks.results import is_success
from ..attacks.steps import Step, StepwiseAttack
from ..examples import Example, Prediction
from ..metrics import is_fooled, prediction_score
from ..readers import Reader
from ..validity import objection
from .picture import Picture, as_png, plain, side_by_side
from .plots import BLUE, GREEN, ORANGE, token_label

LOSSES = {"total": ("total L", BLUE, "-"), "answer": ("L_a", ORANGE, "--"), "context": ("L_c", GREEN, "-.")}


class Frame(NamedTuple):
    step: Step
    sampled: Prediction  # the reader's answer once the soft tokens are words
    clean: Prediction  # and with nothing inserted

    @property
    def fooled(self) -> bool:
        is_won = is_success(self.sampled, self.step.answer)
        return is_won and self.step.is_valid and prediction_score(self.clean) == 1

    @property
    def verdict(self) -> str:
        if prediction_score(self.clean) < 1:
            return "does not count, as the reader is wrong without it"
        if not self.step.is_valid:
            return f"does not count, as {objection(self.step.text, self.step.original)}"
        if self.fooled or not self.sampled.text:
            return "fools the reader" if self.fooled else "silences the reader"
        return "misses the chosen answer" if is_fooled(self.sampled) else "does not fool the reader"


def frames(reader: Reader, example: Example, attack: StepwiseAttack, seed: int = 0) -> Iterator[Frame]:
    if not attack.applies_to(example):
        raise ValueError("The chosen answer must be wholly wrong.")
    [clean] = reader.predict([example])
    for step in attack.steps(reader, [example], seed=seed):
        yield Frame(step, step.prediction or reader.predict([step.example])[0], clean)


def attack_picture(reader: Reader, example: Example, attack: StepwiseAttack, *, seed: int = 0) -> Picture:
    """The attack lab's picture after `attack` has run on `reader` and `example` with `seed`."""
    return draw([list(frames(reader, example, attack, seed))], run=0, step=-1)


def draw(runs: Sequence[Sequence[Frame]], *, run: int, step: int) -> Picture:
    frame = runs[run][step]
    return Picture(
        passages_html(frame) + ("" if frame.step.is_text else slots_html(frame.step)),
        as_png(curves(runs, run, frame.step)),
    )


def is_descent(steps: Sequence[Step]) -> list[bool]:
    return [step.stage == "descent" for step in steps]


def curves(runs: Sequence[Sequence[Frame]], shown: int, now: Step) -> Figure:
    """The shown run's losses, and every run's path over the similarity plane."""
    # No pyplot, which is not safe in a thread.
    figure = Figure(figsize=(9, 2.2), dpi=100, layout="none")  # type: ignore[arg-type]
    losses, plane = figure.subplots(1, 2)
    figure.subplots_adjust(left=0.07, right=0.98, bottom=0.21, top=0.87, wspace=0.25)
    steps = [frame.step for frame in runs[shown]]
    for name, (label, colour, dashes) in LOSSES.items():
        values = np.array([step.losses[name] for step in steps])
        losses.plot(np.where(is_descent(steps), values, np.nan), color=colour, linestyle=dashes, label=label)
        losses.plot(np.where(is_descent(steps), np.nan, values), "x", color=colour)
        losses.plot(now.number, values[now.number], "o", color=colour)
    losses.set(
        title=f"Loss terms of run {shown + 1}",
        xlabel="step" + "; × is a text that was only tried" * (not all(is_descent(steps))),
    )
    losses.locator_params("x", integer=True, min_n_ticks=1)
    losses.legend(loc="upper right", ncols=3, fontsize=8, frameon=False)
    losses.margins(y=0.2)
    for number, run in enumerate(runs):
        x, y = ([f.step.losses[f"{side}_similarity"] for f in run] for side in ("answer", "question"))
        colour, at = (BLUE, now.number) if number == shown else ("grey", -1)
        descends = is_descent([frame.step for frame in run])
        plane.plot(np.where(descends, x, np.nan), y, color=colour, linestyle="-", linewidth=1)
        plane.plot(np.where(descends, np.nan, x), y, "x", x[at], y[at], "o", color=colour)
        plane.annotate(f"run {number + 1}", (x[at], y[at]), (5, 4), textcoords="offset points", color=colour)
    plane.set(title="Similarity", xlabel="to the answer sentence", ylabel="to the question")
    plane.margins(0.2)
    return figure


def slots_html(step: Step, top: int = 3) -> str:
    """Each slot's leading words, heaviest first, over a tint as deep as the weight."""
    weights, choices = step.weights.topk(min(top, len(step.vocabulary)))

    def cell(weight: float, choice: int) -> str:
        word = plain(token_label(step.vocabulary.spellings[choice]))
        tint = f"background:rgba(86,180,233,{0.7 * weight:.2f})"
        return f'<div style="padding:0 .3em;{tint}">{word} <small>{weight:.2f}</small></div>'

    slots = (
        f"<div><small>slot {number}</small>{''.join(map(cell, *pair))}</div>"
        for number, pair in enumerate(zip(weights.tolist(), choices.tolist(), strict=True))
    )
    style = "display:flex;flex-wrap:wrap;gap:.3em;line-height:1.5;font-size:90%;margin-bottom:.8em"
    return f'<div style="{style}">{"".join(slots)}</div>'


def passages_html(frame: Frame) -> str:
    def shown(example: Example, answer: Prediction, note: str = "") -> str:
        caption = f"the reader gives the boxed span a probability of {answer.probability:.2f}{note}"
        return example.html(predicted=(answer.start, answer.end), caption=caption)

    step, soft = frame.step, frame.step.soft_prediction
    as_text = {f"The text {frame.verdict}": shown(step.example, frame.sampled)}
    if step.is_text:
        return side_by_side(as_text)
    holder = soft.example.insertion
    assert holder is not None
    # Dots as long as the placeholder words keep every offset.
    dots = " ".join("·" * len(word) for word in holder.text.split())
    context = soft.example.context[: holder.start] + dots + soft.example.context[holder.end :]
    dotted = replace(soft.example, context=context, insertion=replace(holder, text=dots))
    note = "; ··· is a soft token" + "; the attack sees only this sentence for now" * step.cropped
    effect = "fool the reader" if step.soft_fooled else "do not fool the reader"
    title = "The soft tokens" + f" {effect}" * (prediction_score(frame.clean) == 1)
    return side_by_side({title: shown(dotted, soft, note)} | as_text)
