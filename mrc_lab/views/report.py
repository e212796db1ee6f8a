"""A report as text, HTML, LaTeX, CSV and figures. Whatever a user wrote stays text in each."""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from html import escape
from itertools import cycle
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..examples import Prediction
from .plots import COLOURS

CAPTION = "F1 in percent, with 95% bootstrap intervals over questions; n counts the rows scored."
PAGE_STYLE = """body{font:15px/1.5 system-ui,sans-serif;max-width:64em;margin:2em auto;padding:0 1em}
table{border-collapse:collapse;margin:.8em 0}td,th{padding:.3em .7em;border-bottom:1px solid #ccc}
img{max-width:100%}h3{margin:1.4em 0 0;font-size:1em;color:#555}pre{white-space:pre-wrap}"""


def formatted(cells: pd.DataFrame, differences: pd.DataFrame | None = None, *, by: str = "") -> pd.DataFrame:
    """Each cell as "value|interval|n": a row for each reader, then one for each difference."""
    table: dict[str, dict[str, str]] = {}
    for cell in cells.to_dict("records"):
        label = f"{cell[by]}: {cell['reader']}" if by else cell["reader"]
        table.setdefault(label, {})[cell["set"]] = "{f1:.1f}|{low:.1f} to {high:.1f}|n = {n}".format(**cell)
    for cell in [] if differences is None else differences.to_dict("records"):
        label = "{reader} minus {minus}".format(**cell)
        table.setdefault(label, {})[cell["set"]] = "{f1:+.1f}|{low:+.1f} to {high:+.1f}".format(**cell)
    return pd.DataFrame(table.values(), index=list(table), columns=cells["set"].unique()).fillna("")


def as_text(cells: pd.DataFrame, differences: pd.DataFrame, notes: Sequence[str]) -> str:
    def line(cell: str) -> str:
        value, _, detail = cell.partition("|")
        return f"{value} ({detail.replace('|', ', ')})" if detail else value

    return "\n".join([formatted(cells, differences).map(line).T.to_string(), "", CAPTION, *notes])


def html_table(table: pd.DataFrame) -> str:
    def stacked(cell: str) -> str:
        value, *details = cell.split("|")
        return f'<b>{value}</b><div style="font-size:80%;opacity:.75">{"<br>".join(details)}</div>'

    styler = table.style.format(stacked).format_index(escape="html").format_index(escape="html", axis=1)
    styler.set_table_styles([{"selector": "td, th", "props": "text-align:right;white-space:nowrap"}])
    return styler.set_uuid("mrc_lab").to_html()


def as_html(cells: pd.DataFrame, differences: pd.DataFrame, notes: Sequence[str]) -> str:
    items = "".join(f"<li>{escape(note)}</li>" for note in (CAPTION, *notes))
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{html_table(formatted(cells, differences))}'
        f'<ul style="font-size:85%">{items}</ul></div>'
    )


def as_latex(cells: pd.DataFrame, differences: pd.DataFrame, notes: Sequence[str]) -> str:
    def stacked(cell: str) -> str:
        value, *details = cell.split("|")
        return r"\shortstack[r]{" + r"\\".join([value, *(rf"\tiny {detail}" for detail in details)]) + "}"

    styler = formatted(cells, differences).style.format(stacked)
    styler.format_index(escape="latex").format_index(escape="latex", axis=1)
    comments = "".join(f"% {' '.join(note.split())}\n" for note in ("Needs booktabs.", CAPTION, *notes))
    return comments + styler.to_latex(hrules=True, column_format="l" + "r" * cells["set"].nunique())


def as_csv(frame: pd.DataFrame) -> str:
    def inert(cell: Any) -> Any:  # a spreadsheet would run it as a formula
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell

    return frame.map(inert).to_csv(index=False, float_format="%.4f")


def draw_cells(
    axes: Axes, cells: pd.DataFrame, along: str, order: Sequence[str], readers: Sequence[str]
) -> None:
    for i, (reader, colour, marker) in enumerate(zip(readers, cycle(COLOURS), cycle("osD^v"), strict=False)):
        own = cells[cells["reader"] == reader]
        x = own[along].map(list(order).index) + (i - (len(readers) - 1) / 2) * 0.5 / len(readers)
        axes.vlines(x, own["low"], own["high"], color=colour)
        axes.plot(x, own["f1"], marker, color=colour, clip_on=False)
    axes.set(xticks=range(len(order)), xticklabels=order, xlim=(-0.5, len(order) - 0.5), ylim=(0, 100))
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def cells_figure(cells: pd.DataFrame, by: str = "") -> Figure:
    """F1 and its interval for each set; or with `by`, a panel for each set of a breakdown."""
    readers, labels = list(cells["reader"].unique()), list(cells["set"].unique())
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(8, 0.8 + 1.5 * len(labels) if by else 3.4), layout="constrained")
        if by:
            panels = figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
            for axes, label in zip(panels, labels, strict=True):
                draw_cells(axes, cells[cells["set"] == label], by, list(cells[by].unique()), readers)
                axes.set_ylabel(f"{label}, F1")
        else:
            draw_cells(figure.add_subplot(ylabel="F1, with 95% interval"), cells, "set", labels, readers)
        figure.legend(figure.axes[0].lines, readers, loc="outside upper center", ncols=3, frameon=False)
    return figure


def embedded(figure: Figure, description: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return (
        f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
    )


def as_page(
    summary_html: str,
    cells: pd.DataFrame,
    breakdowns: Mapping[str, pd.DataFrame],
    worst: Sequence[tuple[str, str, Prediction]],
    record: Mapping[str, Any],
) -> str:
    body = ["<h1>Robustness report</h1>", summary_html, embedded(cells_figure(cells), "F1 on each set")]
    for by, parts in breakdowns.items():
        title = f"By {by.replace('_', ' ')}"
        body.append(f"<h2>{title}</h2>")
        if parts[by].nunique() > 2:  # two points say no more than the table does
            body.append(embedded(cells_figure(parts, by), title))
        body.append(html_table(formatted(parts, by=by).reindex(columns=cells["set"].unique()).dropna(axis=1)))
    body.append(
        "<h2>Worst examples</h2><p>Answered correctly before the text went in, and confidently wrong after."
    )
    body += [f"<h3>{escape(f'{reader}, {label}')}</h3>{p._repr_html_()}" for reader, label, p in worst] or [
        "None."
    ]
    body.append(f"<h2>How this was made</h2><pre>{escape(json.dumps(record))}</pre>")
    head = f'<meta charset="utf-8"><title>Robustness report</title><style>{PAGE_STYLE}</style>'
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>{"".join(body)}</body></html>\n'
