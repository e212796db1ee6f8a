"""Turning a question into a statement with a slot for an answer."""

from typing import TypeAlias

from ...language import WH_WORDS, wordnet
from .grammar import SINGULAR_VERB, conjugate
from .parsing import Parsed, SpacyToken, WhPhrase
from .words import AUXILIARIES, BE, DO, comma_list

SLOT = "\0"
Pieces: TypeAlias = list[SpacyToken | str]  # the question's own tokens, and words that the rule added


LINKS = {"when": "in", "where": "in", "why": "because of", "how": "through", "how long": "for"}
TIME_LINKS = dict.fromkeys(comma_list("year, month, decade, century, period, era, time period, season"), "in")
TIME_LINKS |= {"date": "on", "day": "on"}
SHARE_NOUNS = {"percentage", "percent", "proportion", "fraction"}
SPENDING_VERBS = {"use", "take", "spend", "pay", "cost"}  # "use X to cut": the object comes first
NAMING_VERBS = {"call", "name", "consider", "nickname", "term", "dub", "rename"}


def statement(parsed: Parsed) -> Pieces | None:
    """The question's words in the order of a statement, or None where no rule fits."""
    if not (wh := parsed.wh):
        return None
    question = parsed.question
    body = list(question[wh.tokens.end : -1])
    if any(token.lower_ == "what" for token in body) or wh.word in ("how else", "whose"):
        return None
    if not wh.fronted:
        return in_place_statement(wh, list(question[: wh.tokens.start]), body)
    if wh.word in LINKS and wh.rest:
        return None  # "When rocks are cut, are they older?" does not ask when
    if len(body) < 2 or any(t.text in ("?", ".") for t in question[:-1]):
        return None
    preposition = [t.lower_ for t in question[wh.start : wh.tokens.start] if t.tag_ in ("IN", "TO")]
    if preposition == ["of"] and wh.start > 0 and question[wh.start - 1].text != ",":
        return None  # "At the end of which year ..."
    if wh.word.startswith("how ") and preposition in (["about"], ["around"]):
        preposition = []
    is_kind_of = has_noun(wh) and body[0].dep_ == "ROOT" and body[1].lower_ in ("a", "an")
    if (is_kind_of or asks_for_subject(body)) and not preposition and wh.word not in LINKS:
        clause = subject_statement(wh, body)
    else:
        clause = inverted_statement(wh, body, preposition)
    return [*question[: wh.start], *clause] if clause else None


def in_place_statement(wh: WhPhrase, before: list[SpacyToken], body: list[SpacyToken]) -> Pieces | None:
    """In "The mill sold what in Leeds?", the wh-phrase already stands where its answer would."""
    if len(before) < 2 or before[0].lower_ in AUXILIARIES:
        return None
    if body and body[0].text in ("-", "of") and not is_quantity(wh):
        return None
    if wh.word == "what" and before[-1].pos_ in ("DET", "ADJ"):
        return None  # "It was a political what?" wants a bare noun
    link = [LINKS[wh.word]] if wh.word in LINKS and before[-1].pos_ not in ("ADP", "CCONJ") else []
    return [*before, *link, *filler(wh), *body]


def asks_for_subject(body: list[SpacyToken]) -> bool:
    """Whether the words after the wh-phrase are already in a statement's order."""
    if body[0].lower_ not in AUXILIARIES:
        return True
    following = next((token for token in body[1:] if token.pos_ != "ADV" and token.dep_ != "neg"), body[-1])
    if body[1].lower_ in ("there", "to"):
        return body[1].lower_ == "to"
    if body[0].dep_ == "ROOT" and body[0].lower_ not in BE | DO:
        return True
    if following.dep_ in ("amod", "compound", "nsubj", "nsubjpass", "poss"):
        return False
    if body[0].lower_ in DO:
        return following.tag_ == "VB"
    if body[0].lower_ in BE:
        return following.pos_ in ("VERB", "AUX", "ADP", "ADJ")
    return following.pos_ in ("VERB", "AUX")


def is_quantity(wh: WhPhrase) -> bool:
    return wh.word in ("how many", "how much") or (wh.noun is not None and wh.noun.lower_ in SHARE_NOUNS)


def filler(wh: WhPhrase) -> Pieces:
    """The answer where the wh-phrase would stand: "how many ships" keeps its ships."""
    if wh.word == "how many":
        return [SLOT, *wh.rest]
    of = next((n for n, token in enumerate(wh.rest) if token.lower_ == "of"), len(wh.rest))
    return [SLOT, *wh.rest[of:]] if is_quantity(wh) else [SLOT]


def has_noun(wh: WhPhrase) -> bool:
    return wh.word in ("what", "which") and wh.noun is not None and not is_quantity(wh)


def time_link(wh: WhPhrase) -> str:
    """The preposition that "What year did it open?" leaves out."""
    return TIME_LINKS.get(wh.rest.text.lower(), "") if has_noun(wh) else ""


def cleft(wh: WhPhrase, link: list[str], clause: Pieces, verb: SpacyToken) -> Pieces:
    """The form "The port that it left is X" keeps the noun asked about, and has no gap to find."""
    is_past = verb.tag_ in ("VBD", "VBN")
    has_plural_noun = wh.noun is not None and wh.noun.tag_ in ("NNS", "NNPS")
    has_plural_verb = link == ["that"] and verb.lower_ in ("are", "were") and clause[0] is verb
    if has_plural_noun or has_plural_verb:
        copula = "included" if is_past else "include"
    else:
        copula = "was" if is_past else "is"
    return ["the", *wh.rest, *link, *clause, copula, SLOT]


def subject_statement(wh: WhPhrase, body: list[SpacyToken]) -> Pieces | None:
    if has_noun(wh):
        return cleft(wh, ["that"], body, body[0])
    if is_stranded(body[-1]):
        return None  # the wh-phrase is that preposition's object, and the parse is wrong
    if is_quantity(wh):
        return [*filler(wh), *body]
    if wh.word.startswith("how"):
        return None
    return [SLOT, *wh.rest, SINGULAR_VERB.get(body[0].text, body[0]), *body[1:]]


def predicate_of(body: list[SpacyToken], wh: WhPhrase) -> SpacyToken | None:
    """In "did the tide turn" or "is the bay famous for", the first word after the subject."""
    auxiliary, _, *rest = body
    if auxiliary.lower_ in BE:
        if auxiliary.head in rest and auxiliary.head.tag_ in ("VBN", "VBG", "VBD"):
            return auxiliary.head
        if body[-1].tag_ in ("VBN", "VBD") and body[-1].lemma_ in NAMING_VERBS:
            return body[-1]
        if any(token.tag_ in ("WDT", "WP", "WRB") or token.lower_ in AUXILIARIES - {"'s"} for token in rest):
            return None  # a participle or adjective here belongs to an inner clause
        if wh.word in ("what", "who", "which") and not wh.rest and not is_stranded(body[-1]):
            return None  # "What was the first trade she learnt?" equates two things
        last = next(
            (token for token in reversed(body) if token.pos_ not in ("ADP", "SCONJ", "ADV")), body[-1]
        )
        found = [t for t in rest if t.dep_ == "acomp" or (t == last and t.tag_ in ("VBN", "VBD", "JJ"))]
        found += [token for token in rest if token.tag_ in ("VBN", "VBD") and token.dep_ != "amod"]
    elif auxiliary.head in rest and auxiliary.head.pos_ in ("VERB", "AUX"):
        found = [auxiliary.head]
    else:
        found = [t for t in rest if t.tag_ in ("VB", "VBP") and t.nbor(-1).lower_ != "to"]
        found += [t for t in rest[-1:] if t.is_lower and wordnet().lemmas(t.text, "v")]
    return found[0] if found else None


def is_stranded(token: SpacyToken) -> bool:
    """Whether this is a preposition whose object is the wh-phrase."""
    is_preposition = token.tag_ in ("IN", "TO") or token.lower_ == "as"
    return is_preposition and (token.nbor().text == "?" or (token.dep_ == "prep" and not token.n_rights))


def inverted_statement(wh: WhPhrase, body: list[SpacyToken], preposition: list[str]) -> Pieces | None:
    """Put the subject back before the auxiliary, then find the answer a place."""
    auxiliary = body[0]
    if auxiliary.lower_ not in AUXILIARIES or body[1].dep_ == "neg":
        return None
    stranded = next((token for token in reversed(body) if is_stranded(token)), None)
    if wh.word in ("why", "how") and stranded:
        return None
    verb = predicate_of(body, wh)
    link = [] if stranded else preposition or implied_link(wh, body, verb)
    if verb is None:
        return equation(wh, body, link, stranded) if auxiliary.lower_ in BE and wh.word != "how" else None
    if verb.lower_ == "do" and wh.word == "what" and not wh.rest:
        return None  # it asks for a verb

    at = body.index(verb)
    clause: Pieces
    if auxiliary.lower_ in DO and not any(token.dep_ == "neg" for token in body[:at]):
        if not wordnet().lemmas(verb.lower_, "v"):
            return None
        bare = {verb, *(token for token in verb.conjuncts if token.tag_ == "VB")}
        clause = [conjugate(t.lower_, auxiliary.lower_) if t in bare else t for t in body[1:]]
    else:
        while at > 2 and (body[at - 1].pos_ in ("ADV", "AUX") or body[at - 1].lower_ in ("not", "first")):
            at -= 1
        clause = [*body[1:at], auxiliary, *body[at:]]

    if has_noun(wh) and not time_link(wh):
        return cleft(wh, [*link, "which"] if link else ["that"], clause, auxiliary)
    if link and not (link == ["for"] and verb.lemma_ in SPENDING_VERBS):
        return [*clause, *link, *filler(wh)]
    gap = stranded or gap_after(verb, wh)
    if gap is None:
        return None if wh.word.startswith("how") else [SLOT, "is", wh.word, *clause]
    at = len(clause) - (body[-1].i - gap.i)
    return [*clause[:at], *filler(wh), *clause[at:]]


def implied_link(wh: WhPhrase, body: list[SpacyToken], verb: SpacyToken | None) -> list[str]:
    """The preposition, if any, that the answer needs and the question leaves out."""
    if wh.word == "how long" and verb is None:
        return []  # "How long is the pier?" asks for a length
    if link := LINKS.get(wh.word) or time_link(wh):
        return [link]
    return ["in"] if body[-1].text == "located" else []


def gap_after(verb: SpacyToken, wh: WhPhrase) -> SpacyToken | None:
    """The word that the missing object follows."""
    while inner := [t for t in verb.rights if t.dep_ == "xcomp" and t.pos_ in ("VERB", "AUX")]:
        if inner[0].i > verb.i + 2 or verb.lemma_ in SPENDING_VERBS:
            break
        verb = inner[0]
    objects = [token for token in verb.rights if token.dep_ in ("dobj", "ccomp", "dative")]
    if objects:
        return objects[0].right_edge if verb.lemma_ in NAMING_VERBS or wh.word.startswith("how") else None
    return verb.nbor() if verb.nbor().dep_ == "prt" else verb


def equation(
    wh: WhPhrase, body: list[SpacyToken], link: list[str], stranded: SpacyToken | None
) -> Pieces | None:
    """For "What is the bay's name?" and "Where is the bay?", where "be" is the only verb."""
    be, *subject = body
    if subject[0].lower_ == "there" and not stranded:
        return ["there", be, *subject[1:], *link, SLOT] if link else ["there", be, *filler(wh), *subject[1:]]
    if subject[0].lower_ in ("it", "there") or (stranded and any(token.dep_ == "neg" for token in subject)):
        return None
    is_share = is_quantity(wh) and wh.rest and subject[0].lower_ != "the"
    is_office = wh.word == "who" and (subject[0].pos_ == "NOUN" or subject[0].nbor().text == "of")
    if (is_share or is_office) and not link and not stranded:  # the wh-phrase is the subject after all
        return [*filler(wh), *body]
    called = [t for t in subject if t.text == "called" and t.nbor().lower_ in ("that", *WH_WORDS)]
    subject = [token for token in subject if token not in called] or subject
    if stranded and not any(token.pos_ in ("VERB", "AUX") for token in subject):
        at = predicate_start(subject, stranded)
        fits = stranded == subject[-1] and subject[at - 1].pos_ != "DET"
        return [*subject[:at], be, *subject[at:], *filler(wh)] if fits else None

    for n, token in enumerate(subject[1:], 1):
        if link and token.pos_ == "DET" and subject[n - 1].pos_ in ("PROPN", "NOUN"):
            return [*subject[:n], be, *subject[n:], *link, SLOT]  # "When was Oslo the capital?"
    at = next((n for n, t in enumerate(subject) if t.lower_ == "when" and wh.word != "what"), len(subject))
    return [*subject[:at], copula_for(be.lower_, subject, wh), *link, *filler(wh), *subject[at:]]


def predicate_start(words: list[SpacyToken], stranded: SpacyToken) -> int:
    """At its article in "What is Oslo the capital of?", and its adjective in "What is Oslo famous for?"."""
    for at, token in enumerate(words[1:], 1):
        if token.pos_ == "DET" and token.nbor(-1).pos_ != "ADP":
            return at
    word = stranded.nbor(-1).lower_
    is_adjective = word.endswith("ed") or (wordnet().lemmas(word, "a") and not wordnet().lemmas(word, "n"))
    return words.index(stranded) - (1 if is_adjective else 0)


def copula_for(be: str, subject: list[SpacyToken], wh: WhPhrase) -> str:
    """A fake answer is singular, so "the rivers are X" becomes "the rivers include X"."""
    is_plural = be in ("are", "were") and any(token.tag_ in ("NNS", "NNPS", "CC") for token in subject)
    if is_plural and wh.word in ("what", "which", "who") and not wh.rest:
        return "include" if be == "are" else "included"
    if be == "'s":
        return "is"
    return SINGULAR_VERB.get(be, be) if not is_plural and subject[0].pos_ == "DET" else be
