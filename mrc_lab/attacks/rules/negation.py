"""Negating the answer sentence's claim about a fake answer."""

import re

from .grammar import SINGULAR_VERB
from .parsing import Parsed, SpacySpan, SpacyToken
from .statement import SLOT
from .words import NEGATIVE, comma_list

DO_FOR_TAG = {"VBD": "did", "VBZ": "does", "VBP": "do"}
SUBJECTS = ("nsubj", "nsubjpass")
# The links along which a verb's "not" reaches the answer. An aside stays true under it: "The mayor, X,
# did not sign" still says that X is the mayor.
IN_SCOPE = {*SUBJECTS, "dobj", "attr", "oprd", "dative", "acomp", "prep", "agent", "pobj", "pcomp", "xcomp"}
IN_SCOPE |= {"npadvmod", "nummod", "advmod"}
# A phrase under one of these words stays true as well, and "not built before 1990" denies "built in 1950".
OUT_OF_SCOPE = comma_list(
    "since, until, before, after, prior, following, despite, including, like, unlike, according, than"
)
MAX_LINKS = 5  # from the answer up to its verb
ASIDES = ("appos", "relcl", "acl")


def negated(parsed: Parsed) -> str | None:
    """The answer sentence with a slot in the answer's place, and "not" on the verb that governs it."""
    sentence = parsed.answer.doc
    if any(token.lower_ in NEGATIVE for token in parsed.question):
        return None  # a negated sentence would answer it
    asked = parsed.question.text.lower()
    phrase = replaceable(parsed.answer, counts="how many" in asked)
    verb = governing_verb(phrase, parsed.question) if phrase else None
    if not phrase or verb is None or sentence[phrase.end : phrase.end + 1].text == "-":
        return None
    finite = finite_word(verb)
    if finite is None or finite in phrase or has_negation(verb) or is_misparsed(phrase, finite, verb):
        return None
    has_number = any(token.like_num for token in phrase)
    negative = with_not(finite, verb, singular=phrase.root.dep_ in SUBJECTS and not has_number)
    dropped = left_standing(phrase, verb)
    words = [token.whitespace_ if token.i in dropped else token.text_with_ws for token in sentence]
    words[finite.i] = negative + finite.whitespace_
    # "Does not have 40 rooms" would deny that it has 90.
    is_amount = re.search(r"\bhow (many|much|long)\b", asked) and has_number
    if is_amount and phrase.start and phrase[0].nbor(-1).pos_ in ("DET", "ADJ"):
        return None
    words[phrase.start : phrase.end] = [("exactly " if is_amount else "") + SLOT + phrase[-1].whitespace_]
    text = re.sub(rf"{SLOT}\s*,\s+(?={re.escape(negative)})", f"{SLOT} ", "".join(words))
    text = re.sub(r"\[[\w ]*]", "", text)  # an editor's note
    return None if re.search(r'[\[\]]|[—–]\s*[—–]|""', text) or text.count('"') % 2 else text


def with_not(finite: SpacyToken, verb: SpacyToken, *, singular: bool) -> str:
    """The `finite` word of `verb`, negated. A fake answer that is its subject makes it `singular`."""
    if is_participle(finite):
        return f"not {finite.lower_}"
    agreeing = SINGULAR_VERB if singular else {}
    is_auxiliary = finite.tag_ == "MD" or (finite != verb and finite.lemma_ in ("have", "do"))
    if is_auxiliary or finite.lemma_ == "be":
        return agreeing.get(finite.text, finite.text) + ("not" if finite.lower_ == "can" else " not")
    do = DO_FOR_TAG[finite.tag_]
    return f"{agreeing.get(do, do)} not {finite.lemma_}"


def is_misparsed(phrase: SpacySpan, finite: SpacyToken, verb: SpacyToken) -> bool:
    """Whether the verb and its subject look like a parser's mistake, which would misplace "not"."""
    subjects = [token for token in verb.lefts if token.dep_ in (*SUBJECTS, "csubj", "expl")]
    if not subjects:
        return verb.dep_ != "conj" and not is_participle(finite)
    if finite.tag_ == "VBP" and subjects[-1].tag_ == "NN" and not subjects[-1].conjuncts:
        return True
    if phrase.end > verb.i:
        return False
    # In "It banned X and the king agreed" or "In X after it closed", the answer is not this verb's.
    follows_verb = phrase.start > 0 and phrase[0].nbor(-1).pos_ == "VERB"
    return follows_verb or any(token.dep_ == "mark" for token in verb.doc[phrase.end : verb.i])


def has_negation(verb: SpacyToken) -> bool:
    """Whether a second negation would cancel one in this clause, or in a clause that reports it."""
    own = {t for child in verb.children if child.dep_ not in ("conj", "advcl") for t in child.subtree}
    above = {child for ancestor in verb.ancestors for child in ancestor.children}
    return any(token.lower_ in (*NEGATIVE, "only", "failed") for token in {verb} | own | above)


def is_participle(token: SpacyToken) -> bool:
    """Whether this is the "built" of "the pier, built by X", which takes a bare "not"."""
    is_bare = not any(child.dep_ in (*SUBJECTS, "mark") for child in token.lefts)
    follows = token.dep_ in ("acl", "advcl") and token.i > token.head.i
    return follows and token.tag_ in ("VBN", "VBG") and is_bare


def replaceable(answer: SpacySpan, *, counts: bool) -> SpacySpan | None:
    """The words that a fake answer can stand in for: a number, or a whole noun phrase."""
    if (answer[0].pos_ == "ADP" or answer[0].text == ",") and len(answer) > 1:
        answer = answer[1:]
    if counts and answer.root.pos_ == "NOUN" and not answer.root.like_num:
        numbers = [token for token in answer.root.lefts if token.dep_ == "nummod" and token in answer]
        answer = answer.doc[answer.start : numbers[0].i + 1] if numbers else answer
    head = answer.root
    if head.dep_ == "nummod" and head.head.lower_ not in ("percent", "%"):
        return answer.doc[min(answer.start, head.left_edge.i) : answer.end]  # with its "over" or "about"
    if head.pos_ == "ADJ" and head.dep_ == "acomp":
        return answer
    while head.dep_ in ("compound", "amod", "nmod", "nummod", "appos"):
        head = head.head
    if head.pos_ not in ("NOUN", "PROPN", "NUM") or not all(t in head.subtree for t in answer if t.is_alpha):
        return None
    # A title before the answer would describe the fake one, and "of ..." after it would dangle.
    is_number = head.like_num or head.text == "%"
    ends = [] if is_number else [t.right_edge.i + 1 for t in head.rights if t.lower_ == "of"]
    start = next(token.i for token in head.subtree if token.text != ",")
    return answer.doc[min(answer.start, start) : max([answer.end, head.i + 1, *ends])]


def finite_word(verb: SpacyToken) -> SpacyToken | None:
    """The word that carries the verb's tense: its first auxiliary, or itself."""
    first = next((token for token in verb.lefts if token.dep_ in ("aux", "auxpass")), verb)
    is_modal = first.tag_ == "MD" and first != verb
    return first if is_participle(first) or first.tag_ in DO_FOR_TAG or is_modal else None


def governing_verb(phrase: SpacySpan, question: SpacySpan) -> SpacyToken | None:
    """The nearest finite verb above the phrase, if denying it denies all that is said of the phrase."""
    path = [phrase.root]
    while path[-1].pos_ not in ("VERB", "AUX") or finite_word(path[-1]) is None:
        is_purpose = path[-1].dep_ == "advcl" and path[-1].tag_ == "VB"
        if path[-1].dep_ not in IN_SCOPE and not is_purpose:
            return None
        path.append(path[-1].head)
    *inner, verb = path
    if not inner or (verb.dep_ == "conj" and verb.head.i == verb.i - 2):
        return None  # "designed and built X" shares its object
    is_asked = verb.pos_ == "VERB" and any(token.lemma_ == verb.lemma_ for token in question)
    return verb if reaches(verb, inner, is_asked=is_asked) else None


def reaches(verb: SpacyToken, path: list[SpacyToken], *, is_asked: bool) -> bool:
    """Whether "not" carries along `path`, which runs from the answer up to the verb's child.

    "Did not mourn the death of X" takes that death for granted. That answers "Who died?", but not a
    question about the mourning, so the path may be longer where the question asks about this verb.
    """
    answer, top = path[0], path[-1]
    before = verb.doc[: answer.i].text
    if any(t.lower_ in OUT_OF_SCOPE for t in path) or before.count("(") > before.count(")"):
        return False
    if len(path) > MAX_LINKS or (top.dep_ in SUBJECTS and top.i > verb.i):  # "Then came X"
        return False
    nouns = [token for token in path[1:] if token.pos_ in ("NOUN", "PROPN")]
    is_definite = any(t.lower_ == "the" or t.dep_ == "poss" for noun in nouns for t in noun.lefts)
    is_date = answer.ent_type_ == "DATE"
    if (is_definite and (answer.like_num or is_date)) or (is_date and top.lower_ == "by"):
        return False  # "did not sign the treaty of 1850" gives its date, and "not by 1990" denies "by 1950"
    if is_asked:
        return True
    if answer.dep_ == "nummod":
        nouns = nouns[1:]  # in "X ships", the ships are the answer's own
    if top.i < verb.i:
        return (top.dep_ in SUBJECTS or top.lower_ in ("in", "on", "at")) and not nouns and len(path) <= 3
    if top.dep_ == "attr":
        return len(nouns) <= 1 and (not is_definite or path[1].lower_ == "of")  # "is not the capital of X"
    # A phrase that follows "the loss of ..." or a comma is read with the noun, or as an aside.
    stops = {"of", ",", "the", "'s"} if is_date else {"of", ","}
    between = {token.text for token in verb.doc[verb.i : answer.left_edge.i]}
    is_far = is_participle(verb) and answer.left_edge.i > verb.i + 3
    return len(nouns) <= 1 and not (is_definite or is_far or between & stops)


def left_standing(phrase: SpacySpan, verb: SpacyToken) -> set[int]:
    """The tokens that "not" would miss: asides on the phrase, and further verbs with the same subject."""
    head = phrase.root
    nouns = [*phrase, head.head] if head.dep_ in ("nummod", "conj") else phrase
    parts = [t for noun in nouns for t in noun.rights if t.dep_ in ASIDES]
    for other in verb.children:
        shares_subject = other.pos_ in ("VERB", "AUX") and not any(t.dep_ in SUBJECTS for t in other.lefts)
        is_about_it = head.dep_ in SUBJECTS or (other.tag_ == "VBG" and other.i > verb.i)
        if shares_subject and (other.dep_ == "conj" or (other.dep_ == "advcl" and is_about_it)):
            parts.append(other)
    sentence = phrase.doc
    dropped = {t.i for t in verb.children if t.lower_ in ("also", "still")}
    adverb = sentence[verb.i - 1]
    if finite_word(verb) == verb and adverb.head == verb and adverb.text.endswith(("ly", "first")):
        dropped.update(token.i for token in adverb.subtree if adverb.pos_ == "ADV")  # "easily did not win"
    for part in parts:
        if part.right_edge.i < phrase.start or part.left_edge.i >= phrase.end:
            dropped.update(with_punctuation(part))
    return dropped - {*range(phrase.start, phrase.end), len(sentence) - 1}


def with_punctuation(head: SpacyToken) -> range:
    """The tokens under `head`, with the "and", commas or brackets that set them off."""
    sentence = head.doc
    start, end = head.left_edge.i, head.right_edge.i + 1
    while start > 0 and (sentence[start - 1].text in (",", "(", ":") or sentence[start - 1].dep_ == "cc"):
        start -= 1
    closing = {"(": ")", ",": ","}.get(sentence[start].text, "," if start == 0 else None)
    return range(start, end + 1 if sentence[end : end + 1].text == closing else end)
