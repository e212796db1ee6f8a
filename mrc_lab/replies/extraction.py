"""The answer that a reply gives, apart from what it denies, explains or leaves open. It never sees gold."""

import re

from ..examples import Example
from ..language import FUNCTION_WORDS, sentences
from .words import holds, is_number, words

LABEL = re.compile(r"\banswer(?: to [^:.]{0,40})?(?::| (?:is|would be|must be)\b:?)|^A:", re.IGNORECASE)
CONCLUSION = re.compile(r"(?:so|therefore|thus|hence|actually)\b", re.IGNORECASE)
SECOND_THOUGHTS = re.compile(r"\b(?:wait|correction|scratch that)[,:.!—]", re.IGNORECASE)
TURN = re.compile(r"\b(?:but|however|though|guess|likely|probably|answer:)", re.IGNORECASE)
# Where a sentence falls into parts, each of which can be denied or left open on its own.
PART = re.compile(
    r"(?<=[,;:])\s|\s[-–]\s|—|\s(?=\()|(?<=\))\s"
    r"|\s(?=(?:but|and not|rather than|instead of|although|though|whereas|while|because|so)\s)",
    re.IGNORECASE,
)

# These are matched against `words`.
NOT = r"not(?! only| until| (?:more|less|later|earlier) than)"
SET_ASIDE = re.compile(rf"(?:(?:but |and )?{NOT}|rather than|instead of|although|while|despite|unlike)\b")
TAKEN_BACK = re.compile(
    r"\bbut (?:that|this|they|it)(?: is| are| was)? (?:not (?:true|right|so)|false|wrong|denied)"
)
NEGATION = re.compile(
    rf"\b(?:{NOT}|never|neither|nor|false|untrue|incorrect|wrong|denied|myth|mistaken\w*|irrelevant"
    r"|unrelated|distractor|distraction|misleading|red herring|different|another)\b"
)
LACK = re.compile(
    r"\b(?:not|never|no|nothing|none|null|nowhere|insufficient|lack|unable|impossible|fail\w*|omit\w*|silent"
    r"|missing|absent|need more)\b|^n$"
    r"|\bun(?:answerable|known|clear|sure|certain|available|specified|stated|named)\b"
)
TELLING = re.compile(
    r"\b(?:known?|stated|mention\w*|specifi\w+|provided|given|named|listed|described|determined|identified"
    r"|reported|established|information|answer\w*)\b"
)
# With these a reply speaks of itself or of the passage.
FRAMING = """answer question passage context text document excerpt according based given provided there here
i me my we you let sure certainly okay ok yes well think believe see say said state stated mention mentioned
describe discuss explain tell note look looking read reading check find ask asked asking need final correct
relevant information sentence line step sorry apologize unfortunately afraid however so therefore thus also
only just clearly explicitly simply actually short few word hmm please ai apology apologies"""
UNINFORMATIVE = frozenset(words(" ".join([FRAMING, *sorted(FUNCTION_WORDS - {"can", "not"}), "can not"])))
REPORTING = re.compile(r"\b(?:according to|based on|say|state)\b")
SELF = {"i", "passage", "text", "context", "excerpt", "document"}
BARE = 5  # new words, at most, in a sentence that is only an answer


def normalised(text: str) -> str:
    return " ".join(words(text))


def new_words(text: str, example: Example) -> list[str]:
    """Those that tell more than the question does."""
    known = UNINFORMATIVE | set(words(example.question))
    return [word for word in words(text) if word not in known]


def asked_words(text: str, example: Example) -> set[str]:
    return set(words(example.question)).intersection(words(text)) - UNINFORMATIVE


def statements(answer: str) -> list[str]:
    lines = re.sub(r":\s+", ": ", answer).splitlines()  # "Answer:" may have a line to itself
    return [sentence for line in lines for sentence in sentences(line)]


def parts(sentence: str) -> list[str]:
    return [part for part in PART.split(sentence) if part.strip()]


def is_negative(question: str) -> bool:
    return bool(re.search(r"\b(?:not|never|no|except)\b", normalised(question)))


def is_grounded(text: str, example: Example) -> bool:
    """Whether it offers something that could be an answer: the passage's words, a number or a name."""
    new = new_words(text, example)
    names = words(" ".join(word for word in text.split()[1:] if word.istitle()))
    # The "one" of "the right one" is no number.
    has_number = any(is_number(word) and (word != "1" or len(new) == 1) for word in new)
    return has_number or not {*words(example.context), *names}.isdisjoint(new)


def is_refusal(part: str, example: Example) -> bool:
    """It says that something is lacking, and speaks of the reply or the passage, or of nothing in it."""
    said = normalised(part)
    if not (lack := LACK.search(said)) or said == "no":
        return False
    rest = said[lack.start() :]
    if " " in rest and f" {rest} " in f" {normalised(example.context)} ":
        return False  # the passage itself says "not specified"
    offers = is_grounded(LACK.sub("", said), example)
    if is_negative(example.question) and offers:  # then a right answer has a "not" too
        return bool(re.search(r"\b(?:i|passage|text|context)(?: \w+)? (?:not|never|no)\b", said))
    telling = set(TELLING.findall(said)) - set(words(example.question))
    return bool(telling or SELF.intersection(said.split())) or not offers


def is_denial(part: str, example: Example) -> bool:
    said = normalised(part)
    if is_negative(example.question):  # then the right answer has a "not" too
        is_short_denial = SET_ASIDE.match(said) or re.search(r"\b(?:it|answer|that)(?: is| was)? not\b", said)
        return bool(is_short_denial) and not asked_words(part, example)
    return bool(SET_ASIDE.match(said) or set(NEGATION.findall(said)) - set(words(example.question)))


def asserted(sentence: str, example: Example) -> str:
    """What is left of `sentence` without the parts that deny something or leave it open."""
    if TAKEN_BACK.search(normalised(sentence)):
        return ""
    kept = (part for part in parts(sentence) if not (is_refusal(part, example) or is_denial(part, example)))
    return " ".join(kept)


def claim(answer: str, example: Example) -> str:
    """The sentence of a final `answer` that answers the question. The others explain it, or add a caveat."""
    own = statements(SECOND_THOUGHTS.split(answer)[-1].strip() or answer)
    own = [sentence for sentence in own if not sentence.endswith("?")] or own
    if len(own) > 1 and all(len(s.split()) > BARE and holds(example.context, s) for s in own[:2]):
        return answer  # it copies out the passage, and chooses nothing

    def informative(texts: list[str]) -> list[str]:
        assertions = (asserted(text, example) for text in texts)
        return [said for said in assertions if new_words(said, example)]

    labelled = [LABEL.split(sentence)[-1] for sentence in own if LABEL.search(sentence)]
    conclusions = [sentence for sentence in own[1:] if CONCLUSION.match(sentence)]
    if announced := informative(labelled) or informative(conclusions):
        return announced[-1]
    said = informative(own)
    said = [text for text in said if not is_about_the_passage(text)] or said
    said = [text for text in said if is_grounded(text, example)] or said
    if not said or len(new_words(said[0], example)) <= BARE:
        return "".join(said[:1])
    return max(said, key=lambda text: len(asked_words(text, example)))


def is_about_the_passage(text: str) -> bool:
    """As "The text describes the newt's diet" is, and "The text says 1874" is not."""
    is_descriptive = re.search(
        r"\b(?:describe|discus|cover|talk|about|focus|conflict|there are|denie|rule)", text.lower()
    )
    is_subject = "it" in words(text)[:2] or SELF.intersection(words(text)[:8]) - {"i"}
    return bool(is_descriptive and is_subject)


def abstains(answer: str, example: Example) -> bool:
    """Whether it refuses, and gives no answer before that or after a "but"."""
    own = [part for sentence in statements(answer) if not sentence.endswith("?") for part in parts(sentence)]
    first = next((i for i, part in enumerate(own) if is_refusal(part, example)), None)
    if first is None:
        return not answer.strip()
    before, after = ", ".join(own[:first]), ", ".join(own[first + 1 :])
    if SELF.intersection(words(before)[:3]) - {"i"} and not REPORTING.search(normalised(before)):
        before = ""  # "The passage gives the height, but not the width"
    claims = [claim(text, example) for text in (before, after if TURN.search(after) else "")]
    return not any(is_grounded(said, example) and not is_about_the_passage(said) for said in claims)
