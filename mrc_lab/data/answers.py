"""Finding a gold answer in its passage, when its offset is missing or wrong or its text was retyped."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate, pairwise

from ..examples import Answer
from ..metrics import UNSPACED

NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+)(\.\d+)?(%?)")
SPREADSHEET_NUMBER = re.compile(r"\d+(\.\d+)?([eE][-+]?\d\d?)?")
HANGUL = re.compile(r"[\uac00-\ud7af]")  # spaced, but its particles join the word
PLAIN_QUOTES_AND_DASHES = str.maketrans("‘’“”–—", "''\"\"--")

OTHER_LENGTHS: list[Callable[[str], int]] = [
    lambda text: len(text.encode("utf-16-le")) // 2,
    lambda text: len(text.encode()),
    lambda text: len(text) - text.count("\r\n"),
    lambda text: len(text) + text.count("\n"),
]


def locate(text: str, start: int | None, context: str) -> Answer | None:
    if not text.strip():
        return None
    if start is not None and start >= 0 and context.startswith(text, start):
        return Answer(text, start)
    if start is not None and (meant := in_other_units(text, start, context)):
        return meant
    return min(occurrences(text, context), key=lambda found: abs(found.start - (start or 0)), default=None)


def in_other_units(text: str, start: int, context: str) -> Answer | None:
    """The occurrence at `start` if that counts UTF-16 units or bytes, or line ends in another way."""
    found = list(matches(text, context))
    gaps = [context[a:b] for a, b in pairwise([0, *(answer.start for answer in found)])]
    offsets = zip(*(accumulate(map(length, gaps)) for length in OTHER_LENGTHS), strict=True)
    return next((answer for answer, own in zip(found, offsets, strict=True) if start in own), None)


def occurrences(text: str, context: str) -> list[Answer]:
    """Where `text` stands as whole words: as written, else in another form, else as an equal number."""
    for find in (matches, folded_matches, equal_numbers):
        if found := [answer for answer in find(text, context) if is_whole(answer, context)]:
            return found
    return []


def matches(text: str, context: str) -> Iterator[Answer]:
    """Any white space matches any other."""
    pattern = r"\s+".join(map(re.escape, text.split()))
    return (Answer(match[0], match.start()) for match in re.finditer(pattern, context) if match[0])


@lru_cache(maxsize=2)
def folded(text: str) -> tuple[str, list[int]]:
    """The text without differences of case, Unicode form or quotation mark, and each character's origin."""
    pieces = [
        unicodedata.normalize("NFKD", letter.translate(PLAIN_QUOTES_AND_DASHES).casefold()) for letter in text
    ]
    return "".join(pieces), [i for i, piece in enumerate(pieces) for _ in piece]


def folded_matches(text: str, context: str) -> Iterator[Answer]:
    plain, origins = folded(context)
    for found in matches(folded(text)[0], plain):
        if is_whole(found, plain):
            start, end = origins[found.start], origins[found.end - 1] + 1
            yield Answer(context[start:end], start)


def equal_numbers(text: str, context: str) -> Iterator[Answer]:
    """A spreadsheet turns "1,000" into 1000, "1987" into 1987.0 and "50%" into 0.5."""
    for match in NUMBER.finditer(context) if SPREADSHEET_NUMBER.fullmatch(text.strip()) else ():
        if Decimal(match[0].replace(",", "").rstrip("%")) / (100 if match[3] else 1) == Decimal(text):
            yield Answer(match[0], match.start())


def is_whole(answer: Answer, context: str) -> bool:
    """Whether it starts and ends between words, and not inside a number such as 21,000 or 3.5."""

    def is_letter(character: str) -> bool:
        is_spaced = not (UNSPACED.match(character) or HANGUL.match(character))
        return is_spaced and unicodedata.category(character)[0] in "LNM"

    def is_cut(at: int) -> bool:
        before, after = context[max(at - 2, 0) : at].rjust(2), context[at : at + 2].ljust(2)
        in_a_number = re.search(r"\d[.,]\d", before + after)
        return bool(in_a_number) or (is_letter(before[1]) and is_letter(after[0]))

    return not (is_cut(answer.start) or is_cut(answer.end))
