"""The type of answer that a question asks for, and which fake answers are allowed."""

import re

from ...examples import Example
from ...metrics import answer_words
from .parsing import Parsed, SpacySpan, WhPhrase, sense_of
from .statement import NAMING_VERBS
from .words import ASKED_BY, MONTHS, WEEKDAYS

TYPE_OF_NOUN = {noun: kind for kind, nouns in ASKED_BY.items() for noun in nouns}
TYPE_OF_ENTITY = {
    "PERSON": "person",
    "GPE": "city",
    "LOC": "region",
    "FAC": "building",
    "LAW": "law",
    "ORG": "organisation",
    "NORP": "nationality",
    "LANGUAGE": "nationality",
    "EVENT": "event",
    "WORK_OF_ART": "work",
    "ORDINAL": "ordinal",
}
TYPE_OF_SENSE = {
    "animal": "animal",
    "food": "food",
    "plant": "food",
    "substance": "material",
    "artifact": "object",
    "person": "group",
    "group": "group",
    "location": "region",
    "body": "organ",
    "communication": "text",
    "cognition": "idea",
    "attribute": "property",
    "state": "property",
    "act": "activity",
    "process": "activity",
    "event": "activity",
}
TYPE_OF_WH_WORD = {"how old": "age", "how often": "frequency", "why": "reason", "how": "manner"}
USUAL_AMOUNT = {"how long": "duration", "how much": "percentage"}
HAS_KINDS = ("animal", "material", "food", "illness", "music", "sport")  # a kind of fuel is itself a fuel
MONTH = "|".join(MONTHS)
TIMES = {
    "date": rf"\b\d\d?(st|nd|rd|th)? (of )?({MONTH})|({MONTH}) \d\d?(?!\d)",
    "century": r"[Cc]entur(y|ies)",
    "period": r"\d0'?s\b",
    "year": r"(?<![\d,.])(1\d|20)\d\d(?![\d%])|\d (BC|AD|CE)",
    "month": rf"\b({MONTH})\b",
    "weekday": "|".join(WEEKDAYS),
}
AMOUNTS = {
    "percentage": r"%|\bper ?cent",
    "money": r"[$£€¥]|\b(dollars|euros)\b",
    "temperature": r"°|\bdegrees\b",
    "duration": r"\b(year|month|week|day|hour|minute|decade)s?\b",
    "measure": r"(\b|\d)([kcm]?m|mi|ft|feet|inches|miles?|acres|kg|tons|(kilo)?(met(er|re)|gram)s?)\b",
    "large count": r"\d,\d{3}|[mb]illion",
    "count": r"\d",
}


def matching(patterns: dict[str, str], text: str) -> str | None:
    return next((kind for kind, pattern in patterns.items() if re.search(pattern, text)), None)


def answer_type(parsed: Parsed) -> str:
    """A key of `FAKE_ANSWERS`. The question's wording decides where it can, and else the gold answer."""
    wh = parsed.wh
    word = wh.word if wh else "what"
    gold = parsed.answer.text
    if word in TYPE_OF_WH_WORD:
        return TYPE_OF_WH_WORD[word]
    if word == "how many":
        return matching({kind: AMOUNTS[kind] for kind in ("large count", "count")}, gold) or "small count"
    if word.startswith("how "):
        return matching(AMOUNTS, gold) or USUAL_AMOUNT.get(word, "count")
    if word == "when":
        return matching(TIMES, gold) or "year"
    kind = type_of_gold(parsed.answer)
    if word == "where":
        return kind if kind in ("region", "building") else "city"
    if word in ("who", "whom", "whose"):
        return {"nationality": "people", "city": "country", "organisation": kind}.get(kind, "person")
    asked = asked_type(wh) if wh else None
    if asked and (asked, kind) != ("date", "weekday"):
        return asked
    if gold.islower() and any(t.lemma_ in (*NAMING_VERBS, "refer") for t in parsed.question):
        return "term"
    if kind == "thing" and wh and wh.noun is not None:
        return TYPE_OF_SENSE.get(sense_of(wh.noun) or "", kind)
    return kind


def asked_type(wh: WhPhrase) -> str | None:
    """The type named in "which river", "what kind of fuel" or "what is the name of the river"."""
    noun = wh.noun
    if noun is None and wh.tokens[0].head.lemma_ == "be":
        noun = next((t for t in wh.tokens[0].head.rights if t.dep_ in ("nsubj", "attr")), None)
    if noun is None:
        return None
    if noun.lemma_ in ("name", "type", "kind", "sort") and noun.nbor().lower_ == "of":
        kind = next((TYPE_OF_NOUN.get(token.lemma_.lower()) for token in noun.nbor().rights), None)
        return kind if noun.lemma_ == "name" or kind in HAS_KINDS else None
    return TYPE_OF_NOUN.get(noun.lemma_.lower())


def type_of_gold(answer: SpacySpan) -> str:
    head = answer.root
    is_number = (head.like_num or (answer[0].like_num and head.is_lower)) and answer[:2].text != "one of"
    if is_number or head.ent_type_ in ("DATE", "TIME", "PERCENT", "MONEY", "QUANTITY"):
        return matching(TIMES | AMOUNTS, answer.text) or ("ordinal" if head.pos_ == "ADJ" else "small count")
    if head.text[:1].isupper() and (head.i > 0 or head.pos_ == "PROPN"):
        return TYPE_OF_NOUN.get(head.lower_) or TYPE_OF_ENTITY.get(head.ent_type_, "name")
    if head.dep_ == "acomp":
        return "quality"
    return "activity" if head.pos_ == "VERB" else TYPE_OF_SENSE.get(sense_of(head) or "", "thing")


def is_valid_fake(fake: str, example: Example) -> bool:
    """Whether `fake` would score 0, and is not something that the question speaks of."""
    gold_words = {word for gold in example.answers for word in answer_words(gold.text)}
    return gold_words.isdisjoint(answer_words(fake)) and fake.lower() not in example.question.lower()
