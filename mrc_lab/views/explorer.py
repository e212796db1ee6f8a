"""The results explorer: Fig. 2 and Fig. 4, filtered, with a click from a point or a bar to its examples."""

from html import escape
from itertools import cycle
from typing import Any

import ipywidgets as ui
import pandas as pd
from matplotlib.figure import Figure

from ..analysis.similarity import AXES
from . import plots
from .controls import Panel, wide
from .picture import Picture, as_png, plain

PAGE = 3  # examples shown at once
FILTERS, ALL = ("attack", "reader", "outcome"), "(all)"
SIDES = ("similarity to the answer sentence", "similarity to the question")


def filtered(table: pd.DataFrame, choices: dict[str, str | None]) -> pd.DataFrame:
    for name, value in choices.items():
        table = table if value in (None, ALL) else table[table[name] == value]
    return table


def colours(table: pd.DataFrame) -> dict[str, str]:
    """For each attack: its set's colour, or else the next of the palette."""
    spare = cycle(plots.COLOURS)
    named = {attack: plots.SET_NAMES.get(attack) for attack in table["attack"].unique()}
    return {attack: plots.colour_of(name) if name else next(spare) for attack, name in named.items()}


def examples_html(rows: pd.DataFrame, page: int = 1) -> str:
    return "".join(
        f"<hr><small>{plain(f'{row.attack} against {row.reader}, distance {row.distance}')}</small>"
        + row.result._repr_html_()
        for row in rows.iloc[(page - 1) * PAGE : page * PAGE].itertuples()
    )


def explorer_picture(table: pd.DataFrame, **choices: str | None) -> Picture:
    """The explorer's picture for a `table` from `outcomes`, and `choices` such as outcome="fooled"."""
    rows, figure = filtered(table, choices), Figure(figsize=(9, 3.4), dpi=100, layout="constrained")
    plane, bars = figure.subplots(1, 2)
    for attack, colour in colours(table).items():
        own = rows[rows["attack"] == attack]
        plane.scatter(*own[AXES].to_numpy().T, color=colour, label=plots.SET_NAMES.get(attack, attack))
    for label in figure.legend(loc="outside upper left", ncols=4, fontsize=8, frameon=False).get_texts():
        label.set_parse_math(False)
    plane.set(xlabel=SIDES[0], ylabel=SIDES[1], title="Fig. 2")
    plots.distance_bars(rows, ax=bars, title="Fig. 4")
    return Picture(examples_html(rows), as_png(figure))


class Explorer(Panel):
    """Fig. 2 and 4 for a `table` from `outcomes`, with a click from a point or a bar to its examples."""

    def __init__(self, table: pd.DataFrame) -> None:
        from plotly.graph_objects import FigureWidget
        from plotly.subplots import make_subplots

        super().__init__()
        self.table = self.rows = self.selected = table
        self.filters = {
            name: ui.Dropdown(options=[ALL, *table[name].unique()], description=name.capitalize())
            for name in FILTERS
        }
        self.figure = FigureWidget(make_subplots(1, 2, horizontal_spacing=0.1))
        for attack, colour in colours(table).items():
            name = escape(plots.SET_NAMES.get(attack, attack)).replace("$", "&#36;")  # no markup, no formula
            self.figure.add_scatter(
                mode="markers", name=name, marker={"color": colour, "size": 9}, row=1, col=1
            )
            self.figure.data[-1].on_click(self._point_clicked)
        self.figure.add_bar(marker_color="silver", showlegend=False, name="", row=1, col=2)
        self.figure.data[-1].on_click(self._bar_clicked)
        self.figure.update_layout(
            template="simple_white",
            height=290,
            margin={"l": 50, "r": 10, "t": 10, "b": 40},
            legend={"orientation": "h", "y": 1, "yanchor": "bottom"},
            xaxis_title=SIDES[0],
            yaxis_title=SIDES[1],
            xaxis2={
                "title": "characters from the inserted text",
                "type": "category",
                "tickangle": 0,
                "tickfont_size": 10,
            },
        )
        self.page, self.html = ui.BoundedIntText(1, min=1, description="Page"), ui.HTML(layout=wide())
        controls = ui.HBox([*self.filters.values(), self.page])
        self.children = [controls, self.figure, self.status, self.html]
        for control in self.filters.values():
            control.observe(lambda _: self.refresh(), "value")
        self.page.observe(lambda _: self._show_page(), "value")
        self.refresh()

    def refresh(self) -> None:
        with self.reporting(), self.figure.batch_update():
            self.rows = filtered(self.table, {name: control.value for name, control in self.filters.items()})
            *planes, bars = self.figure.data
            for attack, trace in zip(colours(self.table), planes, strict=True):
                own = self.rows[self.rows["attack"] == attack]
                trace.x, trace.y, trace.customdata = (
                    list(part) for part in (own[AXES[0]], own[AXES[1]], own.index)
                )
            counts = self.rows["band"].value_counts(sort=False)
            bars.x, bars.y = list(counts.index), counts.tolist()
            self.select("These filters", self.rows)

    def select(self, name: str, rows: pd.DataFrame) -> None:
        self.selected, self.page.value = rows, 1
        self.page.max = max(-(-len(rows) // PAGE), 1)
        self.say(f"{name}: {len(rows)} of {len(self.table)} texts. Click a point or a bar for its examples.")
        self._show_page()

    def _point_clicked(self, trace: Any, points: Any, _: Any) -> None:
        for index in points.point_inds:  # every trace hears of every click
            spot = self.rows.loc[trace.customdata[index], AXES]
            self.select(
                "Similarity {:.2f}, {:.2f}".format(*spot), self.rows[(self.rows[AXES] == spot).all(axis=1)]
            )

    def _bar_clicked(self, trace: Any, points: Any, _: Any) -> None:
        for index in points.point_inds:
            self.select(f"Distance {trace.x[index]}", self.rows[self.rows["band"] == trace.x[index]])

    def _show_page(self) -> None:
        self.html.value = examples_html(self.selected, self.page.value)
