"""A report's figures as words and as tables of plain text, the same in every export."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from .sets import AVERAGE, CLEAN

CAPTION = (
    "F1 is the overlap in words between a reader's answer and the right one, in percent; brackets are 95% "
    "intervals. Clean F1 is on the same questions with nothing inserted. Fooled counts the questions that "
    "were answered correctly, and then with no right word and no flag from a guard. Passes are the model "
    "runs that a search spent on each question."
)


def with_interval(cell: Mapping[str, Any], sign: str = "") -> str:
    return f"{cell['f1']:{sign}.1f} ({cell['low']:{sign}.1f} to {cell['high']:{sign}.1f})"


def opening(cells: pd.DataFrame, differences: pd.DataFrame, record: Mapping[str, Any]) -> str:
    """What was tested, and what was found."""
    names = [f"“{label}”" + f" ({model})" * (label != model) for label, model in record["models"].items()]
    clean, data = cells[cells["set"] == CLEAN].to_dict("records"), record["data"]
    questions = (
        f"{clean[0]['questions']:,} question{'s' * (clean[0]['questions'] > 1)}{f' from {data}' * bool(data)}"
    )
    sentences = [
        f"Tested on {questions}, with and without misleading text in the passage: {', '.join(names)}."
    ]
    attacked = cells[~cells["set"].isin([CLEAN, AVERAGE]) & (cells["reader"] == clean[0]["reader"])]
    if attacked.empty:
        return sentences[0]
    worst = attacked.loc[(attacked["f1"] - attacked["clean_f1"]).idxmin()].to_dict()
    sentences.append(
        f"For “{worst['reader']}” the hardest set is “{worst['name']}”, on which F1 goes from "
        f"{worst['clean_f1']:.1f} to {with_interval(worst)}."
    )
    changes = differences[differences["minus"] == worst["reader"]].set_index(["reader", "set"])
    for other in (cell["reader"] for cell in clean[1:]):
        there, otherwise = (with_interval(changes.loc[other, label], "+") for label in (worst["set"], CLEAN))
        sentences.append(f"Against that, “{other}” scores {there} there, and {otherwise} on clean passages.")
    return " ".join(sentences)


def tables(cells: pd.DataFrame, differences: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """A title and a table for each reader, then for the differences."""
    names = {cell["set"]: titled(cell) for cell in cells.to_dict("records")}
    for reader, own in cells.groupby("reader", sort=False):
        rows = {titled(cell): described(cell, bool(own["flagged"].any())) for cell in own.to_dict("records")}
        table = pd.DataFrame(rows.values(), index=list(rows))
        yield str(reader), table.loc[:, (table != "").any()]
    changes: dict[str, dict[str, str]] = {}
    for cell in differences.to_dict("records"):
        changes.setdefault("{reader} minus {minus}".format(**cell), {})[names[cell["set"]]] = with_interval(
            cell, "+"
        )
    if changes:
        yield "Differences in F1, on the same questions", pd.DataFrame(changes).fillna("")


def titled(cell: Mapping[str, Any]) -> str:
    return cell["name"] if cell["set"] == AVERAGE else f"{cell['name']} [{cell['set']}]"


def described(cell: Mapping[str, Any], has_flags: bool) -> dict[str, str]:
    is_clean, has_rate = cell["set"] == CLEAN, pd.notna(cell["fooled"]) and cell["correct"] > 0
    share = cell["fooled"] / cell["correct"] if has_rate else 0
    return {
        "Questions": f"{cell['questions']:,}",
        "Clean F1": with_interval(cell) if is_clean else f"{cell['clean_f1']:.1f}",
        "Attacked F1": "" if is_clean else with_interval(cell),
        "Fooled": f"{cell['fooled']:.0f} of {cell['correct']:.0f} ({share:.0%})" if has_rate else "",
        "Wrong, flagged or not": f"{cell['wrong']:.0f} of {cell['correct']:.0f}" * (has_rate and has_flags),
        "Flagged": f"{cell['flagged']:.0f} of {cell['n']}" * (has_flags and cell["set"] != AVERAGE),
        "Abstained": f"{cell['abstained']:.0f} of {cell['correct']:.0f}" if cell["abstained"] > 0 else "",
        "Failed": f"{cell['failed']:.0f}" if cell.get("failed", 0) > 0 else "",
        "Passes": f"{cell['passes']:,.0f}" if cell["passes"] > 0 else "",
    }


def breakdown_table(cells: pd.DataFrame, by: str) -> pd.DataFrame:
    table: dict[str, dict[str, str]] = {}
    for cell in cells.to_dict("records"):
        row = table.setdefault(f"{cell[by]}: {cell['reader']}", {})
        row[cell["set"]] = "{f1:.0f} ({low:.0f} to {high:.0f}), n = {n}".format(**cell)
    return pd.DataFrame(table.values(), index=list(table)).fillna("")
