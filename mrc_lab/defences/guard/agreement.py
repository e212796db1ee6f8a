"""Whether two answers say the same. "Quill" agrees with "Martha Quill", and "Martha Jones" does not."""

import re
import unicodedata

from ...language import FUNCTION_WORDS

# SQuAD's own comparison drops all punctuation, and would take "1.5" for "15" and "-5" for "5".
WORD = re.compile(r"(?:(?<!\w)[-−])?\d+(?:[.:/]\d+)*|n['’]t\b|[^\W\d_]+?(?=n['’]t\b)|[^\W\d_]+|[$€£¥%]")
THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
FRAMING = {"answer", "question", "passage", "context", "text", "according", "based", "given", "there"}
ARTICLES = {"a", "an", "the"}
NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
SAME_AS = {word: str(value) for value, word in enumerate(NUMBERS.split())}
SAME_AS |= {"n't": "not", "n’t": "not", "cannot": "not", "percent": "%"}
# With one of these, a longer answer may deny the shorter one or offer another: "not 1874, but 1902".
CONTRAST = "not no non never neither nor none or but instead rather except without unless false wrong"


LONGEST_OPENING = 6  # words


def words(text: str) -> list[str]:
    found = WORD.findall(THOUSANDS.sub("", unicodedata.normalize("NFKC", text).casefold()))
    found = [word for word in found if word not in ARTICLES] or found  # "A" can be a grade
    return [SAME_AS.get(word, word) for word in found]


def holds(longer: list[str], shorter: list[str]) -> bool:
    return f" {' '.join(shorter)} " in f" {' '.join(longer)} "


def has_number(answer: list[str]) -> bool:
    return any(word[-1].isdigit() for word in answer)


def agrees(answer: str, sure: str, *, question: str, stretch: str, cut_off: str = "") -> bool:
    """Whether `answer` says what the checker's `sure` answer says, which it found in `stretch`.

    They have the same words, or one holds the other and nothing that changes its meaning. A tail may start in
    the middle of an answer, at "Quill": `cut_off` is the text before it, with "Martha".
    """
    given = words(answer)
    found = words(sure)
    asked = set(words(question))
    if not (given and found):
        return False
    shorter, longer = sorted((given, found), key=len)
    extra = set(longer) - set(shorter) - asked
    if not holds(longer, shorter) or extra & set(CONTRAST.split()):
        return False
    added = extra - FUNCTION_WORDS
    if not added:
        return given == found or bool(set(shorter) - FUNCTION_WORDS)
    informative = set(shorter) - FUNCTION_WORDS - asked
    if not informative:
        return False
    if shorter is given:  # "days" is not "30 days"
        return has_number(given) or not has_number(found) or len(informative) > 1
    return added <= {*FRAMING, *words(stretch)} or completes(given, words(stretch), words(cut_off))


def completes(given: list[str], stretch: list[str], cut_off: list[str]) -> bool:
    """Whether the answer runs into the stretch from just before it, and adds no second name or number."""
    openings = (cut_off[-length:] for length in range(1, min(LONGEST_OPENING, len(given) - 1) + 1))
    return any(
        given == (opening + stretch)[: len(given)] and "and" not in opening and not has_number(opening)
        for opening in openings
    )
