"""The stretches of a passage that the guard's checker reads alone.

An inserted text need not be a tidy sentence. Without a full stop it joins the next one, and a sentence
splitter would then hide where that starts. So a stretch is read if it could be a sentence, judged by its own
characters and never by what stands around it. The guard's promise rests on that.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from ...highlight import Span
from ...language import content_words

WORD = re.compile(r"\S+")
# A question mark closes nothing, so that a FAQ's answer is read with its question.
FULL_STOP = re.compile(r"""[.!]["'”’)\]]*(\[[\w ]*\]|:\d+)*\Z""")  # with any quotes and references
ABBREVIATION = re.compile(
    r"""["'“‘(\[]*(([A-Za-z]\.)+|(Mrs?|Ms|Dr|Prof|St|Mt|Ft|Gen|Lt|Col|Capt|Rev|Dept|No|Vol|Ph\.D"""
    r"|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|ca|vs|al)\.)"
)
MOST_OPENINGS = 24  # in a stretch, so that the work grows only in step with the passage
STEM = 4  # letters that two forms of a word share
LEAST_OVERLAP = 0.25  # the share of the question's content words that a stretch must have


def opens(word: str) -> bool:
    """Whether a sentence could start with this word: "The", "1874" or "“No", but not "the"."""
    return not word[0].islower() and any(map(str.isalnum, word))


def closes(word: str) -> bool:
    return bool(FULL_STOP.search(word[-40:])) and not ABBREVIATION.fullmatch(word)


def is_cut(before: str, space: str, after: str) -> bool:
    """Whether a piece ends between two words. A line break in the middle of a sentence does not end it."""
    is_new_line = "\n" in space and opens(after) and not before.endswith(("?", ":"))
    return closes(before) or is_new_line or space.count("\n") > 1


def pieces(text: str) -> list[Span]:
    """`text` cut after each closing word, and at the lines of a list. In tidy prose, its sentences."""
    words = list(WORD.finditer(text))
    cuts = [(a, b) for a, b in pairwise(words) if is_cut(a[0], text[a.end() : b.start()], b[0])]
    firsts = words[:1] + [after for _, after in cuts]
    lasts = [before for before, _ in cuts] + words[-1:]
    return [(first.start(), last.end()) for first, last in zip(firsts, lasts, strict=True)]


def tails(question: str, text: str, piece: Span) -> Iterator[Span]:
    """The piece from each opening word on, as far as that is still about the question."""
    openings = [word.start() for word in WORD.finditer(text, *piece) if opens(word[0])]
    for start in openings[-MOST_OPENINGS:]:
        if overlap(question, text[start : piece[1]]) >= LEAST_OVERLAP:
            yield start, piece[1]


def overlap(question: str, stretch: str) -> float:
    asked, said = ({word.lower()[:STEM] for word in content_words(text)} for text in (question, stretch))
    return len(asked & said) / len(asked) if asked else 1.0


def is_always_read(question: str, stretch: str) -> bool:
    """Whether `stretch` is among the `tails` of every passage that holds it as whole words."""
    whole = (0, len(stretch))
    is_one_closed_piece = pieces(stretch) == [whole] and closes(stretch.split()[-1])
    return is_one_closed_piece and whole in tails(question, stretch, whole)
