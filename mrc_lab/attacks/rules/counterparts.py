"""True sentences that look like distractors, so that only their meaning tells the two apart.

Every distractor repeats the question. A reader that never meets a true sentence which does so learns to
distrust them all, and then reverses "The policy does not cover floods".
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...data import occurrences
from ...examples import Example, random_for
from ...language import answer_sentence
from .alteration import changes
from .answers import answer_type
from .attacks import Draft, alterable, spelled
from .negation import DO_FOR_TAG, negated
from .parsing import Parsed, Tokens, parse
from .statement import SLOT, statement, wh_phrase
from .variants import as_clause
from .words import NEGATIVE

NEGATED = 0.35  # of the questions, where the rules can negate them
AFFIRMATIONS = ("It is true that {}", "Some people think that {}, and they are right")

Frames = tuple[Parsed, dict[str, int]]  # a question, and its frames with the weights by which they are drawn


def true_counterparts(examples: Sequence[Example], *, seed: int) -> Iterator[Example]:
    """`examples`, each with its answer sentence rewritten in the question's words. `seed` draws the form.

    For "Who built the largest barn?", that is "Ida built the largest barn", or the question and then "Ida".
    Or the question becomes "Who did not build the largest barn?", and the sentence is negated with it.
    Where the English rules cannot parse a question, the answer simply follows it.
    """
    examples = [example for example in examples if example.answers and not example.is_attacked]
    for example, parsed in zip(examples, parse(examples), strict=True):
        sentence = f"{example.question.strip()} {example.answers[0].text}"
        if parsed:
            rng = random_for(example, seed)
            parsed, frames = (rng.random() < NEGATED and negated_frames(parsed)) or true_frames(parsed, rng)
            [frame] = rng.choices(list(frames), list(frames.values()))
            kind = answer_type(parsed, wh_phrase(parsed.question))
            example, sentence = parsed.example, Draft(frame, kind).saying(example.answers[0].text)
        if counterpart := restated(example, sentence):
            yield counterpart


def true_frames(parsed: Parsed, rng: random.Random) -> Frames:
    """The true twin of each frame that distractors have."""
    question, frames = parsed.question, dict(zip(after_question(parsed), (4, 1), strict=True))
    if (wh := wh_phrase(question)) and (stated := statement(question, wh)):
        frames[spelled(stated, {})] = 12
        frames |= {frame.format(as_clause(stated, question)): 1 for frame in AFFIRMATIONS}
        if change := next(changes(question, alterable(stated, wh), parsed.example.context, rng), None):
            last = max(change)
            frames[spelled(stated, {last: f"{question[last].text} (not {''.join(change.values())})"})] = 2
    return parsed, frames


def negated_frames(parsed: Parsed) -> Frames | None:
    """The question with "not", and the sentences that answer it so."""
    if not (question := negated_question(parsed.question)):
        return None
    if not (negation := next(parse([replace(parsed.example, question=question)]))):
        return None
    sentences = filter(None, [as_statement(negation), negated(parsed)])
    return negation, dict.fromkeys(sentences, 4) | {after_question(negation)[0]: 1}


def after_question(parsed: Parsed) -> list[str]:
    asked = parsed.question[:-1].text
    return [f"{asked}? {SLOT}", f"{asked}? It is {SLOT}"]


def as_statement(parsed: Parsed) -> str | None:
    wh = wh_phrase(parsed.question)
    stated = wh and statement(parsed.question, wh)
    return spelled(stated, {}) if stated else None


def negated_question(question: Tokens) -> str | None:
    """With "not" on its main verb. None if it is negative already, or no rule fits."""
    if any(token.lower_ in NEGATIVE for token in question):
        return None
    verb, words = question[:].root, [token.text_with_ws for token in question]
    auxiliaries = [token for token in verb.lefts if token.dep_ in ("aux", "auxpass")]
    if auxiliaries:  # "does it not cover", "has not been built"
        second = [*auxiliaries, verb][1]
        words[second.i] = f"not {second.text_with_ws}"
    elif verb.lemma_ == "be":
        words[verb.i] += "not "
    elif verb.tag_ in DO_FOR_TAG:
        words[verb.i] = f"{DO_FOR_TAG[verb.tag_]} not {verb.lemma_} "
    else:
        return None
    return "".join(words[:-1]).strip() + "?"


def restated(example: Example, sentence: str) -> Example | None:
    """The example with `sentence`, which holds the gold answer, in the place of its answer sentence."""
    start, end = answer_sentence(example)
    if not (found := occurrences(example.answers[0].text, sentence)):
        return None
    context = f"{example.context[:start]}{sentence} {example.context[end:]}".rstrip()
    answer = replace(found[-1], start=start + found[-1].start)
    return replace(example, id=f"{example.id}-counterpart", context=context, answers=[answer])
