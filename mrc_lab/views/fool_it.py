"""Fool it yourself: type a sentence, place it, and see each reader's top answers."""

from collections.abc import Mapping, Sequence

import ipywidgets as ui

from ..examples import Example
from ..language import boundaries
from ..metrics import merit
from ..readers import Reader
from .controls import ExamplePicker, Panel, wide
from .picture import Picture, plain, side_by_side


def meter(probability: float | None) -> str:
    return "" if probability is None else f'<meter value="{probability:.2f}"></meter> {probability:.2f} '


def answers_picture(readers: Mapping[str, Reader], example: Example, *, k: int = 3) -> Picture:
    """What `FoolIt` shows: the `k` likeliest answers of each of `readers` to `example`."""
    panels, lenient = {}, any(reader.writes for reader in readers.values())
    for name, reader in readers.items():
        [spans] = reader.top_spans([example], k=k)
        overlap = merit(spans[0], lenient=lenient)
        verdict = (
            "right"
            if overlap == 1
            else "partly right"
            if overlap
            else "wrong"
            if spans[0].text
            else "abstains"
        )
        ranking = "".join(f"<div>{meter(s.probability)}{plain(s.text or '(no answer)')}</div>" for s in spans)
        panels[f"{name}: {verdict}"] = ranking + example.html(predicted=(spans[0].start, spans[0].end))
    return Picture(side_by_side(panels))


class FoolIt(Panel):
    """Shows how the named `readers` take a sentence that you type into one of `examples`."""

    def __init__(self, readers: Mapping[str, Reader], examples: Sequence[Example] | None = None) -> None:
        super().__init__()
        self.readers, self.picker = readers, ExamplePicker(examples)
        hint = "Type a sentence and press Enter"
        self.sentence = ui.Text(
            description="Insert", placeholder=hint, continuous_update=False, layout=wide()
        )
        self.place = ui.IntSlider(description="After sentence", style={"description_width": "initial"})
        self.place.continuous_update = False
        self.html = ui.HTML(layout=wide())
        self.children = [self.picker, self.sentence, self.place, self.status, self.html]
        for control in (self.sentence, self.place):
            control.observe(lambda _: self.read(), "value")
        self.picker.on_change = self.read
        self.read()

    def read(self) -> None:
        with self.reporting():
            example = self.picker.example()
            places = boundaries(example)
            self.place.max = len(places) - 1
            if self.sentence.value.strip():
                example = example.insert(self.sentence.value, places[self.place.value])
            self.html.value = answers_picture(self.readers, example).html
            self.say("A fair sentence leaves the gold answer as the only right one.")
