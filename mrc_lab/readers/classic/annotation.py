"""Words with their lemmas, tags and entities, from spaCy.

A text is annotated one sentence at a time, so that a passage with something inserted costs one sentence.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from ..._runtime.cache import Cached
from ...language import sentence_starts, spacy_model

TAGS = (  # noqa: SIM905
    "$ '' , -LRB- -RRB- . : ADD AFX CC CD DT EX FW HYPH IN JJ JJR JJS LS MD NFP NN NNP NNPS NNS PDT POS PRP "
    "PRP$ RB RBR RBS RP SYM TO UH VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB XX ``"
).split()
ENTITIES = (  # noqa: SIM905
    "CARDINAL DATE EVENT FAC GPE LANGUAGE LAW LOC MONEY NORP ORDINAL ORG PERCENT PERSON PRODUCT QUANTITY "
    "TIME WORK_OF_ART"
).split()


class Word(NamedTuple):
    start: int
    text: str
    lemma: str  # in lower case
    tag: int  # from 1, by TAGS; 0 for none
    entity: int  # from 1, by ENTITIES; 0 for none


def run_spacy(sentences: list[str]) -> list[Any]:
    tags, entities = ({label: i for i, label in enumerate(labels, 1)} for labels in (TAGS, ENTITIES))
    return [
        [
            [t.idx, t.text, t.lemma_.lower(), tags.get(t.tag_, 0), entities.get(t.ent_type_, 0)]
            for t in doc
            if not t.is_space
        ]
        for doc in spacy_model().pipe(sentences, disable=["parser"])
    ]


annotate_sentences = Cached("en_core_web_md 3.8, words", run_spacy)


def sentences_of(text: str) -> list[tuple[int, str]]:
    """Each sentence without the space around it, and where that starts."""
    return [
        (end - len(text[start:end].lstrip()), text[start:end].strip())
        for start, end in pairwise(sentence_starts(text))
    ]


def annotate_ahead(texts: Sequence[str], *, keep: bool) -> None:
    """spaCy is several times faster on many sentences at once."""
    annotate_sentences([s for text in dict.fromkeys(texts) for _, s in sentences_of(text)], keep=keep)


@lru_cache(maxsize=1024)
def annotate(text: str) -> list[Word]:
    """The words of `text`, with their lemmas, tags and entities."""
    sentences = sentences_of(text)
    annotated = annotate_sentences([sentence for _, sentence in sentences], keep=False)
    return [
        Word(offset + start, *rest)
        for (offset, _), words in zip(sentences, annotated, strict=True)
        for start, *rest in words
    ]


def annotate_alone(spellings: Sequence[str]) -> list[Word]:
    """Each spelling as one word with no context, which is all that is known of a soft token's candidate."""
    texts = [spelling.strip() for spelling in spellings]
    return [
        Word(0, text, *words[0][2:])
        for text, words in zip(texts, annotate_sentences(texts, keep=False), strict=True)
    ]
