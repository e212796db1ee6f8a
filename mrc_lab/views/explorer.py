"""The results explorer: Fig. 2 and Fig. 4, filtered, with a click from a point or a bar to its examples."""

import ipywidgets as ui
import pandas as pd
from matplotlib.figure import Figure

from ..analysis.similarity import AXES
from . import plots
from .controls import Panel, wide
from .picture import Picture, as_png, plain

WIDTH, HEIGHT = 900, 400  # pixels
CELL = 14  # points that are this close share one button
PAGE = 3  # examples shown at once
FILTERS = ("attack", "reader", "outcome")

Box = tuple[int, int, int, int]  # left, top, width and height, in pixels


def filtered(table: pd.DataFrame, choices: dict[str, str | None]) -> pd.DataFrame:
    for name, value in choices.items():
        table = table if value is None else table[table[name] == value]
    return table


def draw(table: pd.DataFrame, rows: pd.DataFrame) -> tuple[bytes, list[tuple[str, Box, pd.DataFrame]]]:
    """`rows` on `table`'s axes; and for each bar and spot, its name, where it is drawn and its rows."""
    figure = Figure(figsize=(WIDTH / 100, HEIGHT / 100), dpi=100, layout="constrained")
    plane, bars = figure.subplots(1, 2)
    plots.similarity_plane(rows, by="attack", order=list(table["attack"].unique()), ax=plane)
    plane.update_datalim(table[AXES].to_numpy())
    plane.autoscale_view()
    plots.distance_bars(rows, ax=bars)
    png = as_png(figure)  # this also settles the layout

    targets = []
    for bar, (name, group) in zip(bars.patches, rows.groupby("band", observed=False), strict=True):
        across, frame = bar.get_window_extent(), bars.get_window_extent()  # a low bar is hard to hit
        box = (int(across.x0), int(HEIGHT - frame.y1), int(across.width), int(frame.height))
        targets.append((f"Distance {name}", box, group))
    x, y = plane.transData.transform(rows[AXES].to_numpy()).T
    for (column, line), group in rows.groupby([x // CELL, (HEIGHT - y) // CELL]):
        name = "Similarity {:.2f}, {:.2f}".format(*group[AXES].mean())
        targets.append((name, (int(column) * CELL, int(line) * CELL, CELL, CELL), group))
    return png, [target for target in targets if len(target[2])]


def examples_html(rows: pd.DataFrame, page: int = 1) -> str:
    return "".join(
        f"<hr><small>{plain(f'{row.attack} against {row.reader}, distance {row.distance}')}</small>"
        + row.result._repr_html_()
        for row in rows.iloc[(page - 1) * PAGE : page * PAGE].itertuples()
    )


def explorer_picture(table: pd.DataFrame, **choices: str | None) -> Picture:
    """The explorer's picture for a `table` from `outcomes`, and `choices` such as outcome="fooled"."""
    rows = filtered(table, choices)
    return Picture(examples_html(rows), draw(table, rows)[0])


class Explorer(Panel):
    """Fig. 2 and 4 for a `table` from `outcomes`, with a click from a point or a bar to its examples."""

    def __init__(self, table: pd.DataFrame) -> None:
        super().__init__()
        self.table = self.selected = table
        self.filters = {
            name: ui.Dropdown(
                options=[("all", None), *((value, value) for value in table[name].unique())],
                description=name.capitalize(),
            )
            for name in FILTERS
        }
        # The picture and the invisible buttons share one grid cell, so that the buttons lie on top.
        self.image = ui.Image(layout={"grid_area": "1/1", "width": f"{WIDTH}px", "margin": "0"})
        self.canvas = ui.GridBox([self.image], layout={"grid_template_columns": f"{WIDTH}px"})
        self.page, self.html = ui.BoundedIntText(1, min=1, description="Page"), ui.HTML(layout=wide())
        self.children = [ui.HBox([*self.filters.values()]), self.canvas, self.status, self.page, self.html]
        for control in self.filters.values():
            control.observe(lambda _: self.refresh(), "value")
        self.page.observe(lambda _: self._show_page(), "value")
        self.refresh()

    def refresh(self) -> None:
        with self.reporting():
            rows = filtered(self.table, {name: control.value for name, control in self.filters.items()})
            self.image.value, targets = draw(self.table, rows)
            old = self.canvas.children[1:]
            self.canvas.children = [self.image, *(self._button(*target) for target in targets)]
            for button in old:
                for part in (button.layout, button.style, button):
                    part.close()
            self.select("These filters", rows)

    def select(self, name: str, rows: pd.DataFrame) -> None:
        self.selected, self.page.value = rows, 1
        self.page.max = max(-(-len(rows) // PAGE), 1)
        self.say(f"{name}: {len(rows)} of {len(self.table)} texts. Click a point or a bar for its examples.")
        self._show_page()

    def _show_page(self) -> None:
        self.html.value = examples_html(self.selected, self.page.value)

    def _button(self, name: str, box: Box, rows: pd.DataFrame) -> ui.Button:
        left, top, width, height = (f"{pixels}px" for pixels in box)
        place = {"grid_area": "1/1", "margin": f"{top} 0 0 {left}", "width": width, "height": height}
        button = ui.Button(
            tooltip=name, layout=place | {"padding": "0"}, style={"button_color": "transparent"}
        )
        button.on_click(lambda _: self.select(name, rows))
        return button
