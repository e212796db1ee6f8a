"""One step of the gradient attack, drawn: what the attack lab shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from matplotlib.figure import Figure

from ..attacks.gradient import GradientAttack, Step
from ..examples import Example, Prediction
from ..metrics import is_fooled
from ..readers import Reader
from .picture import Picture, as_png, plain, side_by_side
from .plots import BLUE, GREEN, ORANGE, token_label

LOSSES = {"total": ("total L", BLUE, "-"), "answer": ("L_a", ORANGE, "--"), "context": ("L_c", GREEN, "-.")}


class Frame(NamedTuple):
    step: Step
    sampled: Prediction  # the reader's answer once the soft tokens are words

    @property
    def fooled(self) -> bool:
        return is_fooled(self.sampled)


def frames(reader: Reader, example: Example, attack: GradientAttack, seed: int = 0) -> Iterator[Frame]:
    for step in attack.steps(reader, [example], seed=seed):
        yield Frame(step, step.prediction or reader.predict([step.example])[0])


def attack_picture(reader: Reader, example: Example, attack: GradientAttack, *, seed: int = 0) -> Picture:
    """The attack lab's picture after `attack` has run on `reader` and `example` with `seed`."""
    return draw([list(frames(reader, example, attack, seed))], run=0, step=-1)


def draw(runs: Sequence[Sequence[Frame]], *, run: int, step: int) -> Picture:
    frame = runs[run][step]
    return Picture(slots_html(frame.step) + passages_html(frame), as_png(curves(runs, run, frame.step)))


def curves(runs: Sequence[Sequence[Frame]], shown: int, now: Step) -> Figure:
    """The shown run's losses, and every run's path over the similarity plane."""
    # No pyplot, which is not safe in a thread.
    figure = Figure(figsize=(9, 2.7), dpi=100, layout="none")  # type: ignore[arg-type]
    losses, plane = figure.subplots(1, 2)
    figure.subplots_adjust(left=0.07, right=0.98, bottom=0.18, top=0.89, wspace=0.25)
    for name, (label, colour, dashes) in LOSSES.items():
        values = [frame.step.losses[name] for frame in runs[shown]]
        losses.plot(values, color=colour, linestyle=dashes, label=label, marker="o", markevery=[now.number])
    losses.set(title=f"Loss terms of run {shown + 1}", xlabel="step")
    losses.locator_params("x", integer=True, min_n_ticks=1)
    losses.legend(loc="upper right", ncols=3, fontsize=8, frameon=False)
    losses.margins(y=0.2)
    for number, run in enumerate(runs):
        x, y = ([f.step.losses[f"{side}_similarity"] for f in run] for side in ("answer", "question"))
        colour, at = (BLUE, now.number) if number == shown else ("grey", -1)
        plane.plot(x, y, color=colour, linestyle="-", linewidth=1, marker="o", markevery=[at])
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
    def verdict(fooled: bool, prediction: Prediction) -> str:
        outcome = "fooled" if fooled else "not fooled" if prediction.text else "abstains"
        return f"{outcome} (probability {prediction.probability:.2f})"

    step, soft = frame.step, frame.step.soft_prediction
    holder = soft.example.insertion
    assert holder is not None
    # Dots as long as the placeholder words keep every offset.
    dots = " ".join("·" * len(word) for word in holder.text.split())
    context = soft.example.context[: holder.start] + dots + soft.example.context[holder.end :]
    dotted = replace(soft.example, context=context, insertion=replace(holder, text=dots))
    note = "··· is a soft token" + "; the attack sees only this sentence for now" * step.cropped
    return side_by_side(
        {
            f"Soft tokens: {verdict(step.soft_fooled, soft)}": dotted.html(
                predicted=(soft.start, soft.end), caption=note
            ),
            f"Sampled text: {verdict(frame.fooled, frame.sampled)}": step.example.html(
                predicted=(frame.sampled.start, frame.sampled.end)
            ),
        }
    )
