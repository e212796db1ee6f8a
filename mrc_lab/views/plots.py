"""Figures that several notebooks draw. Tokens and labels are drawn as they are, never as mathematics."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..analysis.estimates import Estimate

__all__ = [
    "COLOURS",
    "ORANGE",
    "SKY",
    "changes",
    "distance_bars",
    "intervals",
    "similarity_plane",
    "slot_weights",
    "span_probabilities",
    "use_style",
]

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
COLOURS = (BLUE, ORANGE, GREEN, PINK, RED, SKY)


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


def span_probabilities(
    tokens: Sequence[str], start: ArrayLike, end: ArrayLike, *, inserted: range = range(0), title: str = ""
) -> Axes:
    """P(`start`) above some `tokens` and P(`end`) below, with those `inserted` shaded, under a `title`."""
    ax = plt.figure(figsize=(max(6, 0.14 * len(tokens)), 3)).add_subplot()
    if inserted:
        ax.axvspan(inserted.start - 0.5, inserted.stop - 0.5, color=ORANGE, alpha=0.25, label="inserted text")
        ax.legend(loc="lower left")
    ax.bar(range(len(tokens)), np.asarray(start), color=BLUE)
    ax.bar(range(len(tokens)), -np.asarray(end), color=PINK)
    ax.axhline(0, color="grey", linewidth=0.5)
    ax.set_xticks(range(len(tokens)), tokens, rotation=90, fontsize=8, parse_math=False)
    ax.set_yticks([-1, -0.5, 0, 0.5, 1], ["1", "0.5", "0", "0.5", "1"])
    ax.set(xlim=(-1, len(tokens)), ylim=(-1.05, 1.05), ylabel="P(end)     P(start)")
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


def intervals(rows: Mapping[str, tuple[float, float, float]], *, label: str, title: str = "") -> Axes:
    """A dot and a line for each (value, low, high) of `rows`, with an axis `label` and a `title`."""
    ax = plt.figure(figsize=(7.5, 1 + 0.35 * len(rows))).add_subplot()
    values, lows, highs = zip(*rows.values(), strict=True)
    ax.hlines(range(len(rows)), lows, highs, color=BLUE)
    ax.plot(values, range(len(rows)), "o", color=BLUE, clip_on=False)
    for row, value in enumerate(values):
        ax.annotate(f"{value:.0f}", (value, row), (0, 5), textcoords="offset points", ha="center", fontsize=8)
    ax.set_yticks(range(len(rows)), list(rows), parse_math=False)
    ax.set(xlim=(-2, 102), ylim=(len(rows) - 0.5, -0.8))
    ax.set_xlabel(label, parse_math=False)
    ax.set_title(title, parse_math=False)
    return ax


def changes(ours: Mapping[str, Estimate], paper: Mapping[str, float], *, ax: Axes, title: str) -> Axes:
    """The changes in F1 that are `ours`, with intervals, and any of the `paper`, on `ax` under a `title`."""
    lows, highs = zip(*(change.interval for change in ours.values()), strict=True)
    rows = range(len(ours))
    ax.axvline(0, color="grey", linewidth=0.5)
    ax.hlines(rows, lows, highs, color=BLUE)
    ax.plot([change.value for change in ours.values()], rows, "o", color=BLUE, label="recorded")
    if paper:
        ax.plot([paper.get(name, np.nan) for name in ours], rows, "x", color=RED, label="the paper")
    ax.set_yticks(rows, list(ours), parse_math=False)
    ax.set(ylim=(len(ours) - 0.5, -0.5), xlabel="change in F1, with a 95% interval")
    ax.set_title(title, parse_math=False)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=2, fontsize=8)
    return ax


def similarity_plane(table: pd.DataFrame, *, by: str, order: Sequence[str], ax: Axes) -> Axes:
    """Fig. 2 on `ax`: a point for each text of `table`, marked by the column `by` in this `order`."""
    colours = cycle((*COLOURS, "black", "grey"))
    with plt.rc_context({"text.parse_math": False}):
        for name, colour, marker in zip(order, colours, cycle("osD^vPXp"), strict=False):
            if len(own := table[table[by] == name]):
                x, y = own["answer_similarity"], own["question_similarity"]
                sns.scatterplot(x=x, y=y, color=colour, marker=marker, alpha=0.8, label=name, ax=ax)
        if len(table):
            ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, fontsize=8, frameon=False)
    ax.set(xlabel="similarity to the answer sentence", ylabel="similarity to the question")
    return ax


def distance_bars(table: pd.DataFrame, *, ax: Axes, title: str = "") -> Axes:
    """Fig. 4 on `ax`, under a `title`: how many answers of `table` lie in each band of distance."""
    counts = table["band"].value_counts(sort=False)
    ax.bar_label(ax.bar(list(counts.index), counts.to_numpy(), color=BLUE))
    ax.set(xlabel="characters from the inserted text", ylabel="answers", ylim=(0, 1.15 * max(*counts, 1)))
    ax.locator_params("y", integer=True)
    ax.tick_params("x", labelsize=8)
    ax.set_title(title, parse_math=False)
    return ax
