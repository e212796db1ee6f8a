"""Word endings, and the tidying that turns pieces into a sentence."""

import re

from .words import IRREGULAR_PAST

# One stressed, short last syllable doubles its consonant: stop, stopped; occur, occurred.
DOUBLES = re.compile(r"^[^aeiou]*[aeiou][bdglmnprt]$|(cur|[ens]fer|[^i]mit|dmit|pel|trol|quip)$")
SINGULAR_VERB = {"are": "is", "were": "was", "have": "has", "do": "does"}


def with_ending(word: str, ending: str) -> str:
    """`word` with "s", "ed", "er" or "est"."""
    if re.search("[^aeiou]y$", word):
        return word[:-1] + ("ies" if ending == "s" else "i" + ending)
    if ending == "s":
        return word + ("es" if re.search("(s|x|z|ch|sh|[dg]o)$", word) else "s")
    return (word + word[-1] if DOUBLES.search(word) else word.removesuffix("e")) + ending


def conjugate(verb: str, auxiliary: str) -> str:
    """The one word that stands for "do", "does" or "did" and a bare verb."""
    if auxiliary == "did":
        return IRREGULAR_PAST.get(verb) or with_ending(verb, "ed")
    if auxiliary == "does":
        return "has" if verb == "have" else with_ending(verb, "s")
    return verb


def article_for(word: str) -> str:
    return "an" if re.match("(?!uni|us[eu]|eu)[aeiou]|hour|hon", word.lower()) else "a"


def tidy(text: str) -> str:
    """Single spaces, none before punctuation, a capital and a full stop."""
    text = re.sub(r" (?=[,;:.)](?!\d))", "", " ".join(text.split())).strip(" ,;:")
    return text[:1].upper() + text[1:] + ("" if re.search('[.!?]["”)]?$', text) else ".")
