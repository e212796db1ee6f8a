"""The local vocabulary: the few tokens that one example's soft slots may mix."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import NamedTuple

import torch
from torch import Tensor

from ..examples import Example
from ..language import FUNCTION_WORDS, WORD, answer_sentence, cached_relations, common_words, content_words
from ..readers import Reader, differentiable
from .fairness import answer_synonyms, bare, gold_words, is_obscene, same_word, singular

NEIGHBOURS = 10
SYNONYMS = 20  # an ordinary word's nearest neighbours mean much the same: "ordinance" for "laws"
RELATIONS = ("synonym", "antonym", "hypernym", "hyponym")
PASSAGE_WORDS = 60  # looked up in WordNet; more could not fit into the vocabulary anyway


class Token(NamedTuple):
    id: int
    spelling: str


@dataclass(frozen=True)
class LocalVocabulary:
    """Candidate tokens, where each came from, and their embeddings: (candidates, d)."""

    ids: list[int]
    spellings: list[str]
    sources: list[str]
    vectors: Tensor

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def tokens(self) -> list[Token]:
        return list(map(Token, self.ids, self.spellings))

    def text(self, choices: Iterable[int]) -> str:
        """The candidates at these indices, written out. A word piece joins the token before it."""
        return "".join(self.spellings[int(choice)] for choice in choices).strip()


class Lexicon:
    """The tokens of `reader`, looked up by spelling or by nearness. `vectors` has their embeddings."""

    def __init__(self, reader: Reader) -> None:
        self.reader = differentiable(reader)
        self.spellings, vectors = reader.embedding_table()
        dtype = torch.promote_types(next(reader.parameters()).dtype, torch.float32)
        self.table = vectors.detach().to(dtype)  # on the reader's device, to find neighbours
        self.vectors, self.norms = self.table.cpu(), self.table.norm(dim=1).clamp(min=1e-9)
        self.id_of = {spelling: i for i, spelling in enumerate(self.spellings) if spelling}
        is_word = [spelling[:1] == " " and spelling[1:].isalnum() for spelling in self.spellings]
        self.is_word = torch.tensor(is_word, device=self.table.device)

    def tokens(self, text: str) -> list[Token]:
        """All the tokens of `text`, punctuation included, spelt as they are there."""
        text, found, last_end = " " * text[:1].isalnum() + text, [], 0
        for token, (_, end) in zip(*self.reader.tokenize(text), strict=True):
            if piece := text[last_end:end].strip():
                found.append(Token(token, " " * text[last_end].isspace() + piece))
                last_end = end
        return found

    def words(self, text: str) -> list[list[Token]]:
        """The tokens of each word of `text`, spelt as they are there. Punctuation is left out."""
        text = f" {text.strip()}"  # some tokenizers have other ids for a word that opens a text
        words: list[list[Token]] = []
        last_end = -1
        for token, (start, end) in zip(*self.reader.tokenize(text), strict=True):
            piece = text[start:end].strip()
            if not WORD.search(piece) or end <= last_end:
                continue
            if end - len(piece) == last_end:
                words[-1].append(Token(token, piece))
            else:
                words.append([Token(token, f" {piece}")])
            last_end = end
        return words

    def neighbours(self, tokens: list[Token], count: int = NEIGHBOURS) -> list[list[Token]]:
        """For each token, the whole words nearest to it by cosine."""
        ids = torch.tensor([token.id for token in tokens], dtype=torch.long, device=self.table.device)
        nearness = (self.table[ids] @ self.table.T / self.norms).masked_fill(~self.is_word, -torch.inf)
        nearness.scatter_(1, ids[:, None], -torch.inf)
        top = nearness.topk(min(count, len(self.norms)))
        return [
            [Token(i, self.spellings[i]) for i, value in zip(row, values, strict=True) if value > -torch.inf]
            for row, values in zip(top.indices.tolist(), top.values.tolist(), strict=True)
        ]

    def known(self, words: Iterable[str]) -> Iterator[Token]:
        """Those of `words` that are a single token."""
        return (Token(self.id_of[f" {word}"], f" {word}") for word in words if f" {word}" in self.id_of)

    def is_name(self, word: str) -> bool:
        """Whether the reader knows `word` with a capital alone: "Nantucket", and not "Lighthouse"."""
        return kind(word) == "name" and f" {word.lower()}" not in self.id_of

    def any_word(self, allows: Callable[[list[Token]], bool], rng: random.Random) -> Token:
        words = [token for token in self.known(common_words()) if allows([token])]
        if not words:
            raise ValueError("The reader knows none of the commonest English words, which this attack needs.")
        return rng.choice(words)

    def gold_filter(self, example: Example) -> Callable[[list[Token]], bool]:
        """Refuses every form and synonym of a word of the answer to `example`, and obscenities."""
        gold = gold_words(example)
        openings = {bare(word)[:4] for word in gold}  # to pass most words quickly
        ordinary = [w[0] for w in self.words(example.answers[0].text) if is_content(w) and spelt(w).islower()]
        count = min(SYNONYMS, len(self.spellings) // 500)  # among few words, the nearest are not near
        near = {singular(spelt([token])) for token in chain(*self.neighbours(ordinary[:4], count))}
        synonyms = answer_synonyms(example) | near - set(map(singular, WORD.findall(example.question)))

        def allows(word: list[Token]) -> bool:
            text = spelt(word)
            is_gold = bare(text)[:4] in openings and any(same_word(text, other) for other in gold)
            return not (is_gold or (singular(text) in synonyms and is_content(word)) or is_obscene(text))

        return allows

    def bag(self, text: str) -> Tensor:
        """The sum of a text's token embeddings, as in eq. 10."""
        return self.vectors[self.reader.tokenize(text).ids].sum(0)

    def local_vocabulary(
        self,
        example: Example,
        *,
        size: int = 200,
        first: Sequence[Token] = (),
        allows: Callable[[list[Token]], bool] | None = None,
    ) -> LocalVocabulary:
        """`size` candidates for `example`: `first`, the question's tokens, then the other sources in turn.

        None is a word that `allows` refuses; by default that is `gold_filter`.
        """
        allowed = allows or self.gold_filter(example)
        question = self.words(example.question)[: self.reader.max_question_tokens]
        start, end = answer_sentence(example)
        text = f"{example.question} {example.context[start:end]} {example.context}"
        related = cached_relations([word.lower() for word in content_words(text)[:PASSAGE_WORDS]])

        def near(words: list[list[Token]], spare: int = 0) -> Iterator[Token]:
            found = self.neighbours([word[0] for word in words if is_content(word)], NEIGHBOURS + spare)
            return interleave(
                [token for token in tokens if allowed([token])][:NEIGHBOURS] for tokens in found
            )

        sources = {
            "question neighbour": near(question),
            "answer neighbour": near(self.words(example.answers[0].text), SYNONYMS),
            **{name: interleave([self.known(entry[name]) for entry in related]) for name in RELATIONS},
            "frequent": self.known(common_words()),
        }
        own = [(token, "question") for word in question if allowed(word) for token in word]
        others = interleave([[(t, name) for t in tokens] for name, tokens in sources.items()])
        chosen = dict.fromkeys(first, "start")
        for token, source in chain(own, (pair for pair in others if allowed([pair[0]]))):
            if len(chosen) >= size:
                break
            chosen.setdefault(token, source)
        if not chosen:
            raise ValueError(f"The reader knows no word that could be used against {example.id!r}.")
        return self.vocabulary_of(chosen)

    def vocabulary_of(self, sources: Mapping[Token, str]) -> LocalVocabulary:
        ids = [token.id for token in sources]
        return LocalVocabulary(ids, [t.spelling for t in sources], list(sources.values()), self.vectors[ids])


def spelt(word: list[Token]) -> str:
    return "".join(token.spelling for token in word).strip()


def kind(word: str) -> str:
    return "number" if word[0].isdigit() else "word" if word.islower() else "name"


def is_content(word: list[Token]) -> bool:
    return spelt(word).lower() not in FUNCTION_WORDS


def interleave(sequences: Iterable[Iterable]) -> Iterator:
    """The first item of each sequence, then the second of each, and so on."""
    return (item for group in zip_longest(*sequences) for item in group if item is not None)
