"""What the widgets share: choosing or typing an example, and errors as a sentence."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import ipywidgets as ui

from ..data import load_examples, occurrences
from ..examples import Example, labelled
from .picture import plain


def wide() -> ui.Layout:
    return ui.Layout(width="auto", max_width="900px")


def paragraph(text: str, *, small: bool = False) -> str:
    """Plain text, with closer lines than a widget's."""
    return f'<div style="line-height:1.4;font-size:{90 if small else 100}%">{plain(text)}</div>'


class Panel(ui.VBox):
    """A widget with a status line."""

    def __init__(self) -> None:
        super().__init__()
        self.status = ui.HTML(layout=wide())

    def __repr__(self) -> str:
        return f"{type(self).__name__}: run this cell in Jupyter for the controls."

    def say(self, sentence: str) -> None:
        self.status.value = f'<div role="status">{paragraph(sentence)}</div>'

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Jupyter sends a handler's error to its log, and a thread's nowhere that a learner would look."""
        try:
            yield
        except Exception as error:
            self.say(f"That did not work. {str(error).strip() or type(error).__name__}")


class ExamplePicker(ui.VBox):
    """A list to choose from, and three fields in which to change the choice or type another."""

    def __init__(self, examples: Sequence[Example] | None = None) -> None:
        offered = labelled(load_examples("sample") if examples is None else examples, "a widget")
        if not offered:
            raise ValueError("A widget needs at least one example to start from.")
        options = [(f"{number}. {example.question}", example) for number, example in enumerate(offered, 1)]
        self.choice = ui.Dropdown(options=options, description="Example", layout=wide())
        self.question = ui.Text(description="Question", continuous_update=False, layout=wide())
        self.passage = ui.Textarea(description="Passage", continuous_update=False, rows=4, layout=wide())
        self.answer = ui.Text(description="Answer", continuous_update=False, layout=wide())
        fields = ui.VBox([self.question, self.passage, self.answer])
        folded = ui.Accordion([fields], selected_index=None, layout=wide())
        folded.set_title(0, "Type your own")
        super().__init__([self.choice, folded])
        self.on_change: Callable[[], None] = lambda: None
        self.choice.observe(lambda _: self._fill(), "value")
        self._fill()
        for field in fields.children:
            field.observe(lambda _: self._typed(), "value")

    def _typed(self) -> None:
        if not self.filling:
            self.on_change()

    def _fill(self) -> None:
        chosen = self.choice.value
        self.filling = True  # half-filled fields are no example
        self.question.value = chosen.question
        self.passage.value = chosen.context
        self.answer.value = chosen.answers[0].text
        self.filling = False
        self.on_change()

    def example(self) -> Example:
        chosen = self.choice.value
        question = self.question.value
        passage = self.passage.value
        answer = self.answer.value
        if (question, passage, answer) == (chosen.question, chosen.context, chosen.answers[0].text):
            return chosen
        if not (question.strip() and passage.strip() and answer.strip()):
            raise ValueError("Fill in the question, the passage and the answer.")
        found = occurrences(answer, passage)
        if not found:
            raise ValueError(f"The answer “{answer}” is not in the passage: copy it from there exactly.")
        return Example("typed", question, passage, found)
