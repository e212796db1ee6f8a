"""A text's words, with the differences taken out that do not change an answer."""

import re
import unicodedata
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

PLAIN_PUNCTUATION = str.maketrans("‘’ʼ`‐‑‒–—−", "''''------")
WORD_OR_NUMBER = re.compile(r"\d+s\b|(?:(?<![\w%$€£¥])-)?\d+(?:[.:]\d+)*|[^\W\d_]+|[$€£¥%]")
THOUSANDS = re.compile(r"(?<=\d)[, ](?=\d{3}\b)|(?<=\d)\.(?=000\b)")
MONTHS = "january february march april may june july august september october november december"
REWRITTEN = {
    r"\b(\d{4})-(0[1-9]|1[0-2])-0?(\d\d?)\b": lambda m: f"{m[3]} {MONTHS.split()[int(m[2]) - 1]} {m[1]}",
    r"\b(cannot|can't)": "can not",
    r"\bwon't": "will not",
    r"n't\b": " not",
    r"'(s|m|d|ve|re|ll)\b": "",
    r"(?<=[^\W\d])'(?=\w)": "",  # O'Neil
    r"\b(?:[a-z]\.){2,}": lambda match: match[0].replace(".", ""),  # U.S.
    r"(?<=\d)(st|nd|rd|th)\b|(?<=\d)[.:]00?\b(?!\.\d)": "",
    r"per ?cent\b": "%",
    r"(?<=\d)k\b": " thousand",
    r"(?<=\d) ?bn\b": " billion",
    r"([$€£¥][\d.]+)m\b": r"\1 million",
    r"([$€£¥]) ?([\d.]+(?: (?:thousand|[mb]illion))?)": r"\2 \1",
    r"&": " and ",
}
UNDER_TWENTY = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen"""
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
VALUES = {word: value for value, word in enumerate(UNDER_TWENTY.split())}
VALUES |= {word: 10 * value for value, word in enumerate(TENS.split(), 2)}
VALUES |= {word: value for value, word in enumerate(ORDINALS.split(), 1) if word != "second"}
MULTIPLIERS = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
SPELLINGS = """$ dollar usd; € euro eur; £ pound gbp lb; km kilometre kilometer; m metre meter;
cm centimetre centimeter; mm millimetre millimeter; kg kilogram kilo; g gram; mg milligram; ton tonne;
l litre liter; ml millilitre milliliter; hour hr h; minute min; w watt; gb gigabyte; c celsius; f fahrenheit;
january jan; february feb; august aug; september sep sept; october oct; november nov; december dec"""
SAME_AS = {word: names.split()[0] for names in SPELLINGS.split(";") for word in names.split()}
ARTICLES = {"a", "an", "the"}


@lru_cache(maxsize=512)  # a passage is compared with each part of each reply
def words(text: str) -> list[str]:
    """In lower case, without articles and plurals, and with numbers as digits."""
    text = re.sub(r"(?<=\d)M\b", " million", unicodedata.normalize("NFKD", text))  # a small m is a metre
    text = THOUSANDS.sub("", text.translate(PLAIN_PUNCTUATION).casefold())
    text = "".join(letter for letter in text if not unicodedata.combining(letter))
    for pattern, replacement in REWRITTEN.items():
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    found = re.sub(r"(?<=\d) and a half", ".5", " ".join(with_digits(WORD_OR_NUMBER.findall(text)))).split()
    found = [word for word in found if word not in ARTICLES] or found  # "A" can be a grade
    return [SAME_AS.get(singular(word), singular(word)) for word in found]


def singular(word: str) -> str:
    is_plural = word.endswith("s") and not word.endswith(("ss", "us", "this", "does"))
    return word[:-1] if is_plural and word.isalpha() and len(word) > 3 else word


def with_digits(found: list[str]) -> list[str]:
    """Each run of number words as one number: "twenty two" is 22, and "1.5 million" is 1500000."""
    written: list[str] = []
    parts: list[float] = []  # of the number under way, largest first
    for word, following in pairwise([*found, "", ""]):  # the first blank ends a number that is last
        last = parts[-1] if parts else 0
        if word in MULTIPLIERS:
            smaller = [part for part in parts if part < MULTIPLIERS[word]]
            parts = [*parts[: len(parts) - len(smaller)], (sum(smaller) or 1) * MULTIPLIERS[word]]
        elif word in VALUES and last % 10 == 0 and 0 < VALUES[word] < min(last, 100) / 1.05:
            parts.append(VALUES[word])
        elif not (word == "and" and last >= 100 and following in VALUES):
            if parts:
                written.append(f"{sum(parts):.12g}")
            parts = opened_by(word, following)
            if word and not parts:
                written.append(word)
    return written


def opened_by(word: str, following: str) -> list[float]:
    """The first part of a number, if `word` is one that later words may add to."""
    if word in VALUES:
        return [VALUES[word]]
    return [float(word)] if following in MULTIPLIERS and re.fullmatch(r"\d{1,3}(\.\d+)?", word) else []


def is_number(word: str) -> bool:
    return word.lstrip("-")[0].isdigit()


def is_same(one: str, other: str) -> bool:
    """Whether two words are forms of one: "canceled" and "cancelled", or "hrs" and "hour"."""
    short, long = sorted((one, other), key=len)
    if one == other or not (short.isalpha() and long.isalpha() and one[0] == other[0]):
        return one == other
    if len(short) <= 3:
        letters = iter(long + "s")
        return len(short) > 1 and not re.search("[aeiou]", short) and all(c in letters for c in short)
    stems = {re.sub("(ing|ed|e)$", "", word) for word in (one, other)}
    return len(stems) == 1 or (len(short) >= 6 and SequenceMatcher(None, one, other).ratio() >= 0.88)


def holds(text: str, part: str) -> bool:
    """Whether `part` is in `text` as whole words. One that is only an article, such as "A", must end it."""
    wanted = words(part)
    if ARTICLES.issuperset(wanted):
        return bool(part.strip()) and f" {text.rstrip('.')}".endswith(f" {part}")
    return f" {' '.join(wanted)} " in f" {' '.join(words(text))} "
