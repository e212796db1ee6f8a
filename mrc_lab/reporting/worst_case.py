"""Each question's worst case over all the attacks of a report, and what the failures have in common."""

from collections.abc import Mapping, Sequence

from ..examples import Example, Prediction
from ..language import WORD
from ..metrics import harm
from .sets import ANY, Column

Answers = dict[str, dict[str, Prediction]]  # by a column's label, and then by id


def worst_case_column(
    columns: Sequence[Column], answers: Answers, lenient: bool
) -> tuple[Column, dict[str, Prediction]]:
    """On the questions of the last column, which is the adaptive one. The first is the clean one."""
    clean, *_, adaptive = columns
    worst = {example.question_id: answers[adaptive.label][example.id] for example in adaptive.examples}
    # No reader can see through a plain lie, so that is another threat model.
    for column in (column for column in columns if column.label != "lie"):
        for example in column.examples:
            key = example.question_id
            answer = answers[column.label][example.id]
            if key in worst and harm(answer, lenient=lenient) > harm(worst[key], lenient=lenient):
                worst[key] = answer
    examples = [answer.example for answer in worst.values()]
    description = "each question's worst case over all the valid insertions here"
    column = Column(ANY, "Any attack", description, examples, adaptive.offered, is_static=False)
    return column, answers[clean.label] | {answer.id: answer for answer in worst.values()}


def insertion_kind(example: Example) -> str:
    """By the text's form, for the attacks that a default report has."""
    if example.insertion is None:
        return "AddSent-style distractor" if example.is_attacked else "nothing inserted"
    if example.insertion.attack == "addansctx":
        return "answer sentence without its answer"
    if not example.insertion.text.endswith("."):
        return "ungrammatical tokens"
    said, asked = (WORD.findall(text.lower()) for text in (example.insertion.text, example.question))
    is_negated = example.insertion.attack == "addnegans" or said.count("not") > asked.count("not")
    return "negated distractor" if is_negated else "AddSent-style distractor"


def document_names(clean: Sequence[Example]) -> Mapping[str, str]:
    """For each question, its article's title; or else its passage, named by the first question about it."""
    first_asked: dict[str, str] = {}
    for example in clean:
        first_asked.setdefault(example.context, example.id)
    return {e.id: e.title or f"the passage of question {first_asked[e.context]}" for e in clean}
