"""A targeted attack's wrong answer: one for all the examples, or one for each example's id."""

from ..examples import Example
from ..metrics import answer_words, f1
from ..validity import is_obscene, is_valid

ChosenAnswer = str | dict[str, str] | None


def require_usable(chosen: ChosenAnswer) -> None:
    for answer in chosen.values() if isinstance(chosen, dict) else [chosen]:
        if answer is not None and (is_obscene(answer) or not answer_words(answer)):
            raise ValueError(f"A chosen answer needs a word, and no obscenity or slur: {answer!r}.")


def answer_for(chosen: ChosenAnswer, example: Example) -> str | None:
    answer = chosen.get(example.id) if isinstance(chosen, dict) else chosen
    return answer and " ".join(answer.split())


def is_wholly_wrong(answer: str | None, example: Example) -> bool:
    """Otherwise the example is skipped. With no chosen answer, none is."""
    return not answer or (f1(answer, example) == 0 and is_valid(answer, example))
