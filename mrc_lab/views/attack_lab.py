"""The attack lab: run the gradient attack from sliders, watch it, stop it and replay it."""

import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import ipywidgets as ui

from ..attacks.gradient import GradientAttack
from ..examples import Example
from ..language import wordnet
from ..metrics import credit
from ..readers import Reader
from .attack_picture import Frame, attack_picture, draw, frames
from .controls import ExamplePicker, Panel, wide

PRESETS = {
    "paper": GradientAttack.paper(lambda_q=-10.0, lambda_a=10.0, max_steps=14),  # all 200 would take a minute
    "tuned": GradientAttack(),
}
REDRAW_EVERY = 0.5  # seconds


class AttackLab(Panel):
    """Runs the gradient attack on `reader` from sliders. It offers `examples`, by default the sample."""

    def __init__(self, reader: Reader, examples: Sequence[Example] | None = None) -> None:
        super().__init__()
        self.reader, self.picker = reader, ExamplePicker(examples)
        self.runs: list[list[Frame]] = []
        self.stopping, self.worker = threading.Event(), threading.Thread()

        self.preset = ui.Dropdown(options=list(PRESETS), description="Attack")
        self.settings = {
            "lambda_q": ui.FloatSlider(min=-10, max=10, step=1, description="λ_q", readout_format="+.0f"),
            "lambda_a": ui.FloatSlider(min=-10, max=10, step=1, description="λ_a", readout_format="+.0f"),
            "lambda_c": ui.FloatSlider(min=0, max=2, step=0.1, description="λ_c", readout_format=".1f"),
            "length": ui.IntSlider(min=1, max=20, description="Text length"),
            "max_steps": ui.IntSlider(min=1, max=200, description="Steps"),
            "position": ui.Dropdown(options=["random", "start", "end"], description="Position"),
        }
        self.early = ui.Checkbox(True, description="End early on a win")
        self.buttons = {name: ui.Button(description=name) for name in ("Run", "Stop", "Reset")}
        self.shown = ui.Dropdown(description="Show", layout=wide())
        self.replay = ui.IntSlider(max=0, description="Replay step", layout=wide())
        self.image, self.html = ui.Image(layout=wide()), ui.HTML(layout=wide())
        self.view = ui.VBox([self.shown, self.replay, self.image, self.html])
        knobs = ui.HBox([*self.settings.values(), self.preset, self.early], layout={"flex_flow": "row wrap"})
        self.children = [self.picker, knobs, ui.HBox([*self.buttons.values()]), self.status, self.view]

        for button, action in zip(self.buttons.values(), (self.run, self.stop, self.reset), strict=True):
            button.on_click(lambda _, action=action: action())
        self.preset.observe(lambda _: self._apply_preset(), "value")
        self.shown.observe(lambda _: self._choose_run(), "index")
        self.replay.observe(lambda _: self._replay(), "value")
        self.reset()
        with self.reporting():  # load now what the first Run would otherwise wait for
            wordnet()
            attack_picture(reader, self.picker.example(), replace(self.attack(), max_steps=1))

    def attack(self) -> GradientAttack:
        chosen: dict[str, Any] = {name: control.value for name, control in self.settings.items()}
        if not self.early.value:
            chosen |= {"threshold": None, "check_every": 0, "crop": False}
        return replace(PRESETS[self.preset.value], **chosen)

    def run(self) -> None:
        """Return at once: while a handler runs, the kernel hears no other click."""
        if self.busy:
            return
        with self.reporting():
            self.worker = threading.Thread(
                target=self._work, args=(self.picker.example(), self.attack()), daemon=True
            )
            self.stopping.clear()
            self._set_busy(True)
            self.say("Starting.")
            # Colab shows no change that a thread makes. There the handler does the work, and Stop waits.
            (self.worker.run if "google.colab" in sys.modules else self.worker.start)()

    def stop(self) -> None:
        self.stopping.set()

    def reset(self) -> None:
        self.stop()
        if self.worker.is_alive():
            self.worker.join()
        self.runs, self.shown.options, self.view.layout.display = [], [], "none"
        self._apply_preset()
        self._set_busy(False)
        self.say("Choose the settings, then press Run. A negative λ pulls the text toward that side.")

    def _work(self, example: Example, attack: GradientAttack) -> None:
        run: list[Frame] = []
        with self.reporting():
            drawn = 0.0
            for frame in frames(self.reader, example, attack):
                run.append(frame)
                if len(run) == 1:
                    self.runs.append(run)
                    self.shown.options = [*self.shown.options, self._label(attack)]
                    self.shown.index = len(self.runs) - 1
                ending = self.stopping.is_set() or frame.step.edit is not None
                if ending or time.monotonic() - drawn > REDRAW_EVERY:
                    self.replay.max = self.replay.value = frame.step.number
                    self._draw()
                    self.say(f"Running: step {frame.step.number}.")
                    drawn = time.monotonic()
                if ending:
                    break
            self.say(self._verdict(run[-1]))
        self._set_busy(False)

    def _label(self, attack: GradientAttack) -> str:
        weights = f"λ_q {attack.lambda_q:+g}, λ_a {attack.lambda_a:+g}, λ_c {attack.lambda_c:g}"
        return (
            f"run {len(self.runs)}: {self.preset.value}, {weights}, length {attack.length}, {attack.position}"
        )

    def _verdict(self, last: Frame) -> str:
        ended = f"{'Finished' if last.step.edit else 'Stopped'} at step {last.step.number}."
        [clean] = self.reader.predict([last.step.original])
        if credit(clean.text, clean.example) < 1:
            return f"{ended} This does not count: with nothing inserted, the reader gives {clean.quoted}."
        effect = "fools" if last.fooled else "does not fool" if last.sampled.text else "silences"
        return f"{ended} The text {effect} the reader."

    def _set_busy(self, busy: bool) -> None:
        self.busy = busy
        for control in (self.buttons["Run"], self.preset, self.shown, self.replay):
            control.disabled = busy
        self.buttons["Stop"].disabled = not busy

    def _apply_preset(self) -> None:
        for name, control in self.settings.items():
            control.value = getattr(PRESETS[self.preset.value], name)

    def _choose_run(self) -> None:
        if self.runs and not self.busy:
            self.replay.max = self.replay.value = len(self.runs[self.shown.index]) - 1
            self._replay()

    def _replay(self) -> None:
        if self.runs and not self.busy:  # during a run only the worker draws
            with self.reporting():
                self._draw()

    def _draw(self) -> None:
        picture = draw(self.runs, run=self.shown.index, step=self.replay.value)
        self.image.value, self.html.value, self.view.layout.display = picture.png, picture.html, "flex"
