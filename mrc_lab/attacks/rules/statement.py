"""Turning a question into a statement with a slot for an answer."""

from dataclasses import dataclass
from typing import TypeAlias

from ...language import WH_WORDS, wordnet
from .grammar import SINGULAR_VERB, conjugate
from .parsing import Token, Tokens
from .words import listed

SLOT = "\0"
Frame: TypeAlias = list[Token | str]  # the question's own tokens, and words that the rule added

BE = {"is", "are", "was", "were", "'s"}
DO = {"do", "does", "did"}
AUXILIARIES = BE | DO | {*listed("has, have, had, can, could, will, would, may, might, must, should")}
LINKS = {"when": "in", "where": "in", "why": "because of", "how": "through", "how long": "for"}
TIME_LINKS = dict.fromkeys(listed("year, month, decade, century, period, era, time period, season"), "in")
TIME_LINKS |= {"date": "on", "day": "on"}
SHARES = {"percentage", "percent", "proportion", "fraction"}
SPENDING_VERBS = {"use", "take", "spend", "pay", "cost"}  # "use X to cut": the object comes first
NAMING_VERBS = {"call", "name", "consider", "nickname", "term", "dub", "rename"}


@dataclass(frozen=True)
class WhPhrase:
    """The part of a question that asks: in "At which two ports did it stop?", "which two ports"."""

    tokens: Tokens
    word: str  # "who", "what", "how many", "how long" ...
    rest: Tokens  # the tokens after `word`
    noun: Token | None  # the head of `rest`
    start: int  # where the phrase starts, with any preposition before it
    fronted: bool


def wh_phrase(question: Tokens) -> WhPhrase | None:
    def start_of(wh: Token) -> int:
        leading = question[: wh.i][-2:]
        return wh.i - next((n for n, t in enumerate([*reversed(leading)]) if not leads(t)), len(leading))

    def leads(token: Token) -> bool:
        return token.tag_ in ("IN", "TO") or token.lower_ in ("approximately", "roughly", "about", "around")

    def opens_clause(wh: Token) -> bool:
        return start_of(wh) == 0 or question[start_of(wh) - 1].text == ","

    found = [token for token in question if token.lower_ in WH_WORDS]
    # "When the war ended, who ruled?" asks who, and "the king who ruled" asks nothing.
    asking = [t for t in found if t.i == 0 or t.lower_ in ("what", "how") or t.head.dep_ != "relcl"]
    if len(found) > 1 and question[0].lower_ == "when" and question[1].lower_ not in AUXILIARIES:
        asking = asking[1:] or found[-1:]
    if not asking and question[0].tag_ in ("IN", "VBG"):  # an opening phrase misleads the parser
        asking = [token for token in found if opens_clause(token)]
    if not asking:
        return None
    wh = asking[0]
    after = wh.i + 1 + (wh.lower_ == "how" and wh.nbor().tag_ in ("JJ", "RB"))
    end = main_verb_after(question, after)
    fronted = end is not None and (opens_clause(wh) or question[end].lower_ in DO)
    if end is None or not fronted:
        end = noun_phrase_end(question, after)
    while fronted and end > after and question[end - 1].pos_ == "ADV":
        end -= 1
    end += question[end : end + 1].text == "else"
    rest = question[after + (question[after].lower_ == "else") : end]
    first_run = next((rest[:n] for n, t in enumerate(rest) if t.pos_ in ("ADP", "PRON")), rest)
    nouns = [token for token in first_run if token.pos_ in ("NOUN", "PROPN")]
    word = question[wh.i : after].text.lower()
    nouns = nouns or [*first_run][-1:]  # "which one of", or a noun tagged as something else
    return WhPhrase(question[wh.i : end], word, rest, nouns[-1] if nouns else None, start_of(wh), fronted)


def noun_phrase_end(question: Tokens, start: int) -> int:
    """Where the words after a wh-word in mid-sentence stop: "... sold what kind of cloth in Leeds?"."""
    head = question[start - 1].head
    end = head.i + 1 if head.i >= start and head.pos_ in ("NOUN", "PROPN") else start
    while question[end].pos_ in ("NOUN", "PROPN", "ADJ") and question[end].text != "?":
        end += 1
    return question[end].right_edge.i + 1 if end > start and question[end].lower_ == "of" else end


def main_verb_after(question: Tokens, start: int) -> int | None:
    """Where the first finite verb stands, leaving out those of relative clauses."""
    for token in question[start:]:
        relative = (token.head if token.dep_.startswith("aux") else token).dep_ == "relcl"
        relative = relative and any(t.lower_ in ("that", "who", "which") for t in question[start : token.i])
        finite = token.tag_ in ("VBD", "VBZ", "VBP") and token.dep_ not in ("amod", "acl", "compound")
        if not relative and (
            token.text in AUXILIARIES - {"'s"} or finite or token.tag_ + token.dep_ == "VBNROOT"
        ):
            return token.i
    return None


def statement(question: Tokens, wh: WhPhrase) -> Frame | None:
    """The question's words in the order of a statement, or None where no rule fits."""
    body = list(question[wh.tokens.end : -1])
    if any(token.lower_ == "what" for token in body) or wh.word == "how else":
        return None
    if wh.word in LINKS and wh.rest and wh.fronted:
        return None  # "When rocks are cut, are they older?" does not ask when
    if not wh.fronted:
        before = question[: wh.tokens.start]
        if len(before) < 2 or before[0].lower_ in AUXILIARIES or wh.word == "whose":
            return None
        if body and body[0].text in ("-", "of") and not is_quantity(wh):
            return None
        link = [LINKS[wh.word]] if wh.word in LINKS and before[-1].pos_ not in ("ADP", "CCONJ") else []
        if wh.word == "what" and before[-1].pos_ in ("DET", "ADJ"):
            return None  # "It was a political what?" wants a bare noun
        return [*before, *link, *filler(wh), *body]
    if wh.word == "whose" or len(body) < 2 or any(t.text in ("?", ".") for t in question[:-1]):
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


def asks_for_subject(body: list[Token]) -> bool:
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
    return wh.word in ("how many", "how much") or (wh.noun is not None and wh.noun.lower_ in SHARES)


def filler(wh: WhPhrase) -> Frame:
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


def cleft(wh: WhPhrase, link: list[str], clause: Frame, verb: Token) -> Frame:
    """The form "The port that it left is X" keeps the noun asked about, and has no gap to find."""
    plural, past = wh.noun is not None and wh.noun.tag_ in ("NNS", "NNPS"), verb.tag_ in ("VBD", "VBN")
    plural = plural or (link == ["that"] and verb.lower_ in ("are", "were") and clause[0] is verb)
    copula = ("included" if past else "include") if plural else ("was" if past else "is")
    return ["the", *wh.rest, *link, *clause, copula, SLOT]


def subject_statement(wh: WhPhrase, body: list[Token]) -> Frame | None:
    if has_noun(wh):
        return cleft(wh, ["that"], body, body[0])
    if is_stranded(body[-1]):
        return None  # the wh-phrase is that preposition's object, and the parse is wrong
    if is_quantity(wh):
        return [*filler(wh), *body]
    if wh.word.startswith("how"):
        return None
    return [SLOT, *wh.rest, SINGULAR_VERB.get(body[0].text, body[0]), *body[1:]]


def predicate_of(body: list[Token], wh: WhPhrase) -> Token | None:
    """In "did the tide turn" or "is the bay famous for", the first word after the subject."""
    auxiliary, rest = body[0], body[2:]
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


def is_stranded(token: Token) -> bool:
    """Whether this is a preposition whose object is the wh-phrase."""
    is_preposition = token.tag_ in ("IN", "TO") or token.lower_ == "as"
    return is_preposition and (token.nbor().text == "?" or (token.dep_ == "prep" and not token.n_rights))


def inverted_statement(wh: WhPhrase, body: list[Token], preposition: list[str]) -> Frame | None:
    """Put the subject back before the auxiliary, then find the answer a place."""
    auxiliary, verb = body[0], predicate_of(body, wh)
    if auxiliary.lower_ not in AUXILIARIES or body[1].dep_ == "neg":
        return None
    stranded = next((token for token in reversed(body) if is_stranded(token)), None)
    if wh.word in ("why", "how") and stranded:
        return None
    link = preposition or [LINKS.get(wh.word) or time_link(wh) or "in" * (body[-1].text == "located")]
    link = [] if stranded or link == [""] or (link == ["for"] and verb is None and not preposition) else link
    if verb is None:
        return equation(wh, body, link, stranded) if auxiliary.lower_ in BE and wh.word != "how" else None
    if verb.lower_ == "do" and wh.word == "what" and not wh.rest:
        return None  # it asks for a verb

    at = body.index(verb)
    clause: Frame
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


def gap_after(verb: Token, wh: WhPhrase) -> Token | None:
    """The word that the missing object follows."""
    while inner := [t for t in verb.rights if t.dep_ == "xcomp" and t.pos_ in ("VERB", "AUX")]:
        if inner[0].i > verb.i + 2 or verb.lemma_ in SPENDING_VERBS:
            break
        verb = inner[0]
    objects = [token for token in verb.rights if token.dep_ in ("dobj", "ccomp", "dative")]
    if objects:
        return objects[0].right_edge if verb.lemma_ in NAMING_VERBS or wh.word.startswith("how") else None
    return verb.nbor() if verb.nbor().dep_ == "prt" else verb


def equation(wh: WhPhrase, body: list[Token], link: list[str], stranded: Token | None) -> Frame | None:
    """For "What is the bay's name?" and "Where is the bay?", where "be" is the only verb."""
    be, subject = body[0], body[1:]
    if subject[0].lower_ == "there" and not stranded:
        return ["there", be, *subject[1:], *link, SLOT] if link else ["there", be, *filler(wh), *subject[1:]]
    if subject[0].lower_ in ("it", "there") or (stranded and any(token.dep_ == "neg" for token in subject)):
        return None
    is_share = is_quantity(wh) and wh.rest and subject[0].lower_ != "the"
    is_office = wh.word == "who" and (subject[0].pos_ == "NOUN" or subject[0].nbor().text == "of")
    if (is_share or is_office) and not link and not stranded:  # the wh-phrase is the subject after all
        return [*filler(wh), *body]
    subject = [
        t for t in subject if not (t.text == "called" and t.nbor().lower_ in ("that", *WH_WORDS))
    ] or subject
    if stranded and not any(token.pos_ in ("VERB", "AUX") for token in subject):
        # "What is Oslo the capital of?": the predicate starts at its article.
        article = next((t for t in subject[1:] if t.pos_ == "DET" and t.nbor(-1).pos_ != "ADP"), stranded)
        word = stranded.nbor(-1).lower_
        is_adjective = word.endswith("ed") or (
            wordnet().lemmas(word, "a") and not wordnet().lemmas(word, "n")
        )
        at = subject.index(article) - bool(article == stranded and is_adjective)
        fits = stranded == subject[-1] and subject[at - 1].pos_ != "DET"
        return [*subject[:at], be, *subject[at:], *filler(wh)] if fits else None
    is_plural = be.lower_ in ("are", "were") and any(token.tag_ in ("NNS", "NNPS", "CC") for token in subject)
    lists = is_plural and wh.word in ("what", "which", "who") and not wh.rest
    copula = {"are": "include", "were": "included"}[be.lower_] if lists else be.lower_.replace("'", "i")
    copula = SINGULAR_VERB.get(copula, copula) if not is_plural and subject[0].pos_ == "DET" else copula
    for n, token in enumerate(subject[1:], 1):
        if link and token.pos_ == "DET" and subject[n - 1].pos_ in ("PROPN", "NOUN"):
            return [*subject[:n], be, *subject[n:], *link, SLOT]  # "When was Oslo the capital?"
    at = next((n for n, t in enumerate(subject) if t.lower_ == "when" and wh.word != "what"), len(subject))
    return [*subject[:at], copula, *link, *filler(wh), *subject[at:]]
