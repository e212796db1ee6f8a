"""Figures that several notebooks draw. Tokens and labels are drawn as they are, never as mathematics."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..attacks.catalogue import LABELS

__all__ = [
    "COLOURS",
    "ORANGE",
    "SET_NAMES",
    "SKY",
    "changes",
    "diagram",
    "distance_bars",
    "distance_shares",
    "intervals",
    "similarity_panels",
    "slot_weights",
    "span_probabilities",
    "use_style",
]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
PINK = "#cc79a7"
SKY = "#56b4e9"
RED = "#d55e00"
COLOURS = (BLUE, ORANGE, GREEN, PINK, RED, SKY)
SET_NAMES = {"DEV": "Clean passages", "AS worst": "AddSent, worst case", "AS mean": "AddSent, mean"}
SET_NAMES |= {key: name for attack, (label, name) in LABELS.items() for key in (attack, label)}
SET_COLOURS = {  # by the start of a plain name; the first match counts
    "Clean": "black",
    "AddSent-style": ORANGE,
    "AddSentDiverse": BLUE,  # a defence, and no test set
    "AddSent": RED,
    "AddAnsCtx": GREEN,
    "AddNegAns": PINK,
    "AddAny": SKY,
    "Random": "grey",
    "The question's": "grey",
}
LINE = 100  # characters of a passage
DIAGRAMS = Path(__file__).with_name("diagrams")

Interval = Sequence[float]  # a value, and its low and high ends


def colour_of(name: str) -> str:
    return next((colour for start, colour in SET_COLOURS.items() if name.startswith(start)), BLUE)


def token_label(spelling: str) -> str:
    return spelling.strip() if spelling.startswith(" ") else f"##{spelling}"


def use_style() -> None:
    """The course's look. Lines differ in their dashes as well as their colours."""
    dashes = ["-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 3))]
    plt.rcParams.update(
        {
            "axes.prop_cycle": plt.cycler(color=COLOURS, linestyle=dashes),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlelocation": "left",
            "axes.titlesize": "medium",
            "figure.constrained_layout.use": True,
            "figure.figsize": (7, 3),
            "legend.frameon": False,
        }
    )


def diagram(name: str, description: str) -> Any:
    """The course's diagram of this `name`, with a `description` for those who cannot see it.

    It is a cell's output, because Colab cannot reach an image file that lies beside a notebook.
    """
    from IPython.display import Image

    return Image((DIAGRAMS / f"{name}.png").read_bytes(), retina=True, alt=description)


def typeset(tokens: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Each token as it is printed, with its column and its line. A word's pieces stay together."""
    column = -1
    line = 0
    for token in tokens:
        word = token.removeprefix("##")
        starts_a_word = token == word
        if starts_a_word and word not in ".,":
            column += 1
        if starts_a_word and column + len(word) > LINE:
            column = 0
            line += 1
        yield word, column, line
        column += len(word)


def span_probabilities(
    tokens: Sequence[str], start: ArrayLike, end: ArrayLike, *, inserted: range = range(0), title: str = ""
) -> Axes:
    """`tokens` as text under a `title`: P(`start`) above each, P(`end`) below, and `inserted` shaded."""
    placed = list(typeset(tokens))
    last_line = max((line for _, _, line in placed), default=0)
    ax = plt.figure(figsize=(8.6, 0.5 + 0.8 * (last_line + 1))).add_subplot()
    for i, (word, x, line) in enumerate(placed):
        y = -line
        if i in inserted:
            ax.bar(x - 0.5, 0.24, len(word) + 1, y - 0.12, align="edge", color="#f8e2b3")
        ax.text(x, y, word, family="monospace", fontsize=10, va="center", parse_math=False)
        for side, name, colour, up in ((start, "start", BLUE, 1), (end, "end", PINK, -1)):
            probability = float(np.asarray(side)[i])
            if probability >= 0.02:
                ax.bar(x, up * 0.36 * probability, len(word), y + up * 0.12, align="edge", color=colour)
            if probability >= 0.1:
                label = f"{name} {probability:.2f}"
                ax.text(x + len(word) + 0.3, y + up * 0.21, label, color=colour, fontsize=8, va="center")
    ax.set(xlim=(-0.5, LINE + 3), ylim=(-last_line - 0.5, 0.5))
    ax.axis("off")
    ax.set_title(title, parse_math=False)
    return ax


def slot_weights(weights: ArrayLike, spellings: Sequence[str], *, top: int = 3, title: str = "") -> Axes:
    """Each slot's `top` candidates by their `spellings`, from the `weights`, under a `title`."""
    matrix = np.asarray(weights)
    order = np.argsort(-matrix, axis=1, kind="stable")[:, :top].T  # (top, slots)
    leading = np.take_along_axis(matrix.T, order, axis=0)
    ax = plt.figure(figsize=(max(4, 1.05 * len(matrix)), 0.9 + 0.5 * len(order))).add_subplot()
    ax.imshow(leading, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (rank, slot), weight in np.ndenumerate(leading):
        word = token_label(spellings[int(order[rank, slot])])
        colour = "white" if weight > 0.6 else "black"
        label = f"{word}\n{weight:.2f}"
        ax.text(slot, rank, label, ha="center", va="center", color=colour, fontsize=9, parse_math=False)
    ax.set(xticks=range(len(matrix)), xlabel="slot", ylabel="rank")
    ax.set_yticks(range(len(order)), [str(rank + 1) for rank in range(len(order))])
    ax.set_title(title, parse_math=False)
    return ax


def dots_with_intervals(rows: Mapping[str, Interval], ax: Axes, form: str) -> None:
    for row, (name, (value, low, high)) in enumerate(rows.items()):
        ax.plot([low, high], [row, row], color=colour_of(name), linestyle="-")
        ax.plot(value, row, "o", color=colour_of(name), clip_on=False)
        label = ax.annotate(f"{value:{form}}", (value, row), (0, 5), textcoords="offset points", ha="center")
        label.set(fontsize=8, bbox={"color": "white", "pad": 0}, zorder=1)
    ax.set_yticks(range(len(rows)), list(rows), parse_math=False)
    ax.set_ylim(len(rows) - 0.5, -0.8)


def intervals(rows: Mapping[str, Interval], *, label: str, title: str = "", ax: Axes | None = None) -> Axes:
    """A dot and a line for each (value, low, high) of `rows`, with an axis `label` and a `title`, on `ax`."""
    ax = ax or plt.figure(figsize=(8, 1 + 0.35 * len(rows))).add_subplot()
    dots_with_intervals(rows, ax, ".0f")
    ax.set_xlim(-2, 102)
    ax.set_xlabel(label, parse_math=False)
    ax.set_title(title, parse_math=False)
    return ax


def changes(ours: Mapping[str, Interval], paper: Mapping[str, float], *, ax: Axes, title: str) -> Axes:
    """The changes in F1 that are `ours`, with intervals, and any of the `paper`, on `ax` under a `title`."""
    ax.axvline(0, color="grey", linewidth=0.5, zorder=0)
    dots_with_intervals(ours, ax, "+.1f")
    ax.plot([paper.get(name, np.nan) for name in ours], np.arange(len(ours)) + 0.22, "x", color="grey")
    label = "change in F1, with a 95% CI"
    ax.set_xlabel(f"{label}\n× is what the paper reports" if paper else label)
    ax.set_title(title, parse_math=False)
    return ax


def similarity_panels(sets: Mapping[str, pd.DataFrame], *, behind: pd.DataFrame) -> np.ndarray:
    """Fig. 2, with a panel for each of `sets`, and the points of `behind` in grey in all of them."""
    columns = min(len(sets), 3)
    rows = math.ceil(len(sets) / columns)
    figure, axes = plt.subplots(
        rows, columns, figsize=(9.5, 0.4 + 2.7 * rows), sharex=True, sharey=True, squeeze=False
    )
    for ax, (name, table) in zip(axes.flat, sets.items(), strict=False):
        ax.scatter(behind["answer_similarity"], behind["question_similarity"], 8, "lightgrey")
        ax.scatter(table["answer_similarity"], table["question_similarity"], 12, colour_of(name))
        ax.set_title(f"{name}\nn = {len(table)}", fontsize=9, parse_math=False)
        ax.tick_params(labelbottom=True)
    for ax in axes.flat[len(sets) :]:
        ax.axis("off")
    figure.supxlabel("similarity to the answer sentence", fontsize=10)
    figure.supylabel("similarity to the question", fontsize=10)
    return axes


def distance_shares(distances: Mapping[str, ArrayLike], *, title: str = "") -> Axes:
    """For each named list of `distances`, the shares in, near and far from the insertion, under a `title`."""
    ax = plt.figure(figsize=(8.5, 1.2 + 0.4 * len(distances))).add_subplot()
    kinds = {"in the insertion": BLUE, "within 50 characters": SKY, "further away": "lightgrey"}
    counts = np.array([np.histogram(np.asarray(own), [0, 1, 51, np.inf])[0] for own in distances.values()])
    shares = 100 * counts / counts.sum(1, keepdims=True).clip(min=1)
    for i, (kind, colour) in enumerate(kinds.items()):
        bars = ax.barh(range(len(counts)), shares[:, i], left=shares[:, :i].sum(1), color=colour, label=kind)
        ax.bar_label(
            bars, [n or "" for n in counts[:, i]], label_type="center", color="black" if i else "white"
        )
    ax.set_yticks(range(len(counts)), list(distances), parse_math=False)
    ax.set(
        xlim=(0, 100), ylim=(len(counts) - 0.5, -0.5), xlabel="% of the wrong answers; the bars give counts"
    )
    ax.figure.legend(loc="outside lower right", ncols=3)
    ax.set_title(title, parse_math=False)
    return ax


def distance_bars(table: pd.DataFrame, *, ax: Axes, title: str = "") -> Axes:
    """Fig. 4 on `ax`, under a `title`: how many answers of `table` lie in each band of distance."""
    counts = table["band"].value_counts(sort=False)
    ax.bar_label(ax.bar(list(counts.index), counts.to_numpy(), color="silver"))
    ax.set(xlabel="characters from the insertion", ylabel="answers", ylim=(0, 1.15 * max(*counts, 1)))
    ax.locator_params("y", integer=True)
    ax.tick_params("x", labelsize=8)
    ax.set_title(title, parse_math=False)
    return ax
