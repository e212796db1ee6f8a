"""The attack lab: run a gradient attack from sliders, watch it, stop it and replay it."""

import sys
import threading
import time
from collections.abc import Sequence
from typing import Any, ClassVar

import ipywidgets as ui

from ..attacks.gradient import GradientAttack, PaperAttack
from ..attacks.sentence import SentenceAttack
from ..attacks.steps import StepwiseAttack
from ..examples import Example
from ..readers import Reader
from .attack_picture import Frame, attack_picture, draw, frames
from .controls import ExamplePicker, Panel, wide

PRESETS: dict[str, Any] = {
    "paper": PaperAttack(lambda_q=-10.0, lambda_a=10.0, max_steps=14),  # all 200 would take a minute
    "tuned": GradientAttack(),
    "sentence": SentenceAttack(),
}
UNUSED = {"paper": {"answer"}, "tuned": set(), "sentence": {"lambda_q", "lambda_a", "lambda_c"}}
REDRAW_EVERY = 0.5  # seconds


class AttackLab(Panel):
    """Runs attacks on `reader` from sliders, first the `preset` one. It offers `examples`, or the sample."""

    latest: ClassVar["AttackLab | None"] = None

    def __init__(
        self, reader: Reader, examples: Sequence[Example] | None = None, preset: str = "paper"
    ) -> None:
        super().__init__()
        if AttackLab.latest:  # its cell may have been run again, which takes its Stop button away
            AttackLab.latest.halt()
        self.reader, self.picker = reader, ExamplePicker(examples)
        self.runs: list[list[Frame]] = []
        self.stopping, self.worker, AttackLab.latest = threading.Event(), threading.Thread(), self

        self.preset = ui.Dropdown(options=list(PRESETS), value=preset, description="Attack")
        self.settings = {
            "answer": ui.Text(description="Steer to", placeholder="any wrong answer"),
            "position": ui.Dropdown(options=["random", "start", "end"], description="Position"),
            "lambda_q": ui.FloatSlider(min=-10, max=10, step=1, description="λ_q", readout_format="+.0f"),
            "lambda_a": ui.FloatSlider(min=-10, max=10, step=1, description="λ_a", readout_format="+.0f"),
            "lambda_c": ui.FloatSlider(min=0, max=2, step=0.1, description="λ_c", readout_format=".1f"),
            "length": ui.IntSlider(min=1, max=64),
            "max_steps": ui.IntSlider(min=1, max=200, description="Most steps"),
        }
        self.early = ui.Checkbox(True, description="End early on a win", indent=False)
        knobs = [self.preset, *self.settings.values(), self.early]
        for knob in knobs:
            knob.layout.width = "auto"
        self.buttons = {name: ui.Button(description=name) for name in ("Run", "Stop", "Reset")}
        self.shown = ui.Dropdown(description="Show", layout={"flex": "2 1 0"})
        self.replay = ui.IntSlider(max=0, description="Replay step", layout={"flex": "1 1 0"})
        self.image, self.html = ui.Image(layout=wide()), ui.HTML(layout=wide())
        self.view = ui.VBox([self.html, self.image, ui.HBox([self.shown, self.replay], layout=wide())])
        grid = ui.GridBox(
            knobs, layout={"grid_template_columns": "repeat(3, minmax(0, 1fr))", "max_width": "900px"}
        )
        self.children = [self.picker, grid, ui.HBox([*self.buttons.values()]), self.status, self.view]

        for button, action in zip(self.buttons.values(), (self.run, self.stop, self.reset), strict=True):
            button.on_click(lambda _, action=action: action())
        self.preset.observe(lambda _: self._apply_preset(), "value")
        self.shown.observe(lambda _: self._choose_run(), "index")
        self.replay.observe(lambda _: self._replay(), "value")
        self.reset()
        with self.reporting():  # load now what the first Run would otherwise wait for
            attack_picture(reader, self.picker.example(), self.attack().with_settings({"max_steps": 1}))

    def attack(self) -> StepwiseAttack:
        chosen: dict[str, Any] = {name: control.value for name, control in self.settings.items()}
        chosen["answer"] = chosen["answer"].strip() or None
        chosen["threshold"] = None  # the lab itself ends a run, and at a win as text
        if self.preset.value == "paper":
            del chosen["answer"]
        elif not self.early.value:
            chosen |= {"check_every": 0, "crop": False}
        return PRESETS[self.preset.value].with_settings(chosen)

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

    def halt(self) -> None:
        self.stop()
        if self.worker.is_alive():
            self.worker.join()

    def reset(self) -> None:
        self.halt()
        self.runs, self.shown.options, self.view.layout.display = [], [], "none"
        self._apply_preset()
        self._set_busy(False)
        self.say("Choose the settings, then press Run.")

    def _work(self, example: Example, attack: StepwiseAttack) -> None:
        run: list[Frame] = []
        ends_early = self.early.value
        with self.reporting():
            drawn = 0.0
            for frame in frames(self.reader, example, attack):
                run.append(frame)
                if len(run) == 1:
                    self.runs.append(run)
                    self.shown.options = [*self.shown.options, self._label(example, attack)]
                    self.shown.index = len(self.runs) - 1
                ending = self.stopping.is_set() or frame.step.edit or (frame.fooled and ends_early)
                if ending or time.monotonic() - drawn > REDRAW_EVERY:
                    self.replay.max = self.replay.value = frame.step.number
                    self._draw()
                    self.say(f"Running: step {frame.step.number}.")
                    drawn = time.monotonic()
                if ending:
                    break
            self._describe()
        self._set_busy(False)

    def _label(self, example: Example, attack: StepwiseAttack) -> str:
        used = {name: getattr(attack, name) for name, knob in self.settings.items() if not knob.disabled}
        values = ", ".join(f"{self.settings[n].description} {v}" for n, v in used.items() if v is not None)
        return f"run {len(self.runs)}: {self.preset.value}, {example.question} ({values})"

    def _describe(self) -> None:
        run = self.runs[self.shown.index]
        frame, last = run[self.replay.value], run[-1]
        ended = f"{'Finished' if last.step.edit or last.fooled else 'Stopped'} at step {last.step.number}."
        self.say(f"{ended} The text of step {frame.step.number} {frame.verdict}.")

    def _set_busy(self, busy: bool) -> None:
        self.busy = busy
        for control in (self.buttons["Run"], self.preset, self.shown, self.replay):
            control.disabled = busy
        self.buttons["Stop"].disabled = not busy

    def _apply_preset(self) -> None:
        preset = self.preset.value
        for name, control in self.settings.items():
            value = getattr(PRESETS[preset], name, None)
            control.value, control.disabled = "" if value is None else value, name in UNUSED[preset]
        # Only the paper's attack always fills its slots.
        self.settings["length"].description = "Tokens" if preset == "paper" else "Most tokens"

    def _choose_run(self) -> None:
        if self.runs and not self.busy:
            self.replay.max = self.replay.value = len(self.runs[self.shown.index]) - 1
            self._replay()

    def _replay(self) -> None:
        if self.runs and not self.busy:  # during a run only the worker draws
            with self.reporting():
                self._draw()
                self._describe()

    def _draw(self) -> None:
        picture = draw(self.runs, run=self.shown.index, step=self.replay.value)
        self.image.value, self.html.value, self.view.layout.display = picture.png, picture.html, "flex"
