"""The local vocabulary: the few tokens that one example's soft tokens may mix.

A mixture over all of a reader's 30,000 tokens would be slow, and would seldom settle on a word.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from ..examples import Example
from ..language import FUNCTION_WORDS, WORD, answer_sentence, cached_relations, common_words, content_words
from ..readers import Reader, differentiable
from ..validity import answer_synonyms, bare, gold_words, is_obscene, same_word, singular

NEIGHBOURS = 10
SYNONYMS = 20  # an ordinary word's nearest neighbours mean much the same: "ordinance" for "laws"
RELATIONS = ("synonym", "antonym", "hypernym", "hyponym")
PASSAGE_WORDS = 60  # looked up in WordNet; more could not fit into the vocabulary anyway

Item = TypeVar("Item")


class Token(NamedTuple):
    id: int
    spelling: str  # with a space in front if it starts a word


Word = list[Token]
WordFilter = Callable[[Word], bool]


@dataclass(frozen=True)
class LocalVocabulary:
    """Candidate tokens, where each came from, and their embeddings: (|V|, d)."""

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
        self.id_of = {spelling: i for i, spelling in enumerate(self.spellings) if spelling}

        dtype = torch.promote_types(next(reader.parameters()).dtype, torch.float32)
        self.table = vectors.detach().to(dtype)  # on the reader's device, to find neighbours
        self.vectors = self.table.cpu()
        self.norms = self.table.norm(dim=1).clamp(min=1e-9)
        is_word = [spelling[:1] == " " and spelling[1:].isalnum() for spelling in self.spellings]
        self.is_word = torch.tensor(is_word, device=self.table.device)

    def local_vocabulary(
        self,
        example: Example,
        *,
        size: int = 200,
        first: Sequence[Token] = (),
        allows: WordFilter | None = None,
    ) -> LocalVocabulary:
        """`size` candidates for `example`: `first`, the question's tokens, then the other sources in turn.

        None is a word that `allows` refuses; by default that is `gold_filter`.
        """
        allows = allows or self.gold_filter(example)
        question = self.words(example.question)[: self.reader.max_question_tokens]
        answer = self.words(example.answers[0].text)
        sources = {
            "question neighbour": self._allowed_neighbours(question, allows),
            "answer neighbour": self._allowed_neighbours(answer, allows, spare=SYNONYMS),
            **self._wordnet_relatives(example),
            "frequent": self.known(common_words()),
        }

        from_question = [(token, "question") for word in question if allows(word) for token in word]
        in_turn = interleave([[(token, name) for token in tokens] for name, tokens in sources.items()])
        from_others = ((token, name) for token, name in in_turn if allows([token]))

        chosen = dict.fromkeys(first, "start")
        for token, source in chain(from_question, from_others):
            if len(chosen) >= size:
                break
            chosen.setdefault(token, source)
        if not chosen:
            raise ValueError(f"The reader knows no word that could be used against {example.id!r}.")
        return self.vocabulary_of(chosen)

    def gold_filter(self, example: Example) -> WordFilter:
        """Refuses every form and synonym of a word of the answer to `example`, and obscenities."""
        gold = gold_words(example)
        openings = {bare(word)[:4] for word in gold}  # to pass most words quickly

        answer = self.words(example.answers[0].text)
        ordinary = [word[0] for word in answer if is_content(word) and spelt(word).islower()]
        count = min(SYNONYMS, len(self.spellings) // 500)  # among few words, the nearest are not near
        near = {singular(spelt([token])) for token in chain(*self.neighbours(ordinary[:4], count))}
        asked = set(map(singular, WORD.findall(example.question)))
        synonyms = answer_synonyms(example) | (near - asked)

        def allows(word: Word) -> bool:
            text = spelt(word)
            is_gold = bare(text)[:4] in openings and any(same_word(text, other) for other in gold)
            is_synonym = singular(text) in synonyms and is_content(word)
            return not (is_gold or is_synonym or is_obscene(text))

        return allows

    def _allowed_neighbours(self, words: list[Word], allows: WordFilter, spare: int = 0) -> Iterator[Token]:
        found = self.neighbours([word[0] for word in words if is_content(word)], NEIGHBOURS + spare)
        return interleave([token for token in tokens if allows([token])][:NEIGHBOURS] for tokens in found)

    def _wordnet_relatives(self, example: Example) -> dict[str, Iterator[Token]]:
        start, end = answer_sentence(example)
        words = content_words(f"{example.question} {example.context[start:end]} {example.context}")
        entries = cached_relations([word.lower() for word in words[:PASSAGE_WORDS]])
        return {name: interleave([self.known(entry[name]) for entry in entries]) for name in RELATIONS}

    def vocabulary_of(self, sources: Mapping[Token, str]) -> LocalVocabulary:
        ids = [token.id for token in sources]
        spellings = [token.spelling for token in sources]
        return LocalVocabulary(ids, spellings, list(sources.values()), self.vectors[ids])

    def neighbours(self, tokens: list[Token], count: int = NEIGHBOURS) -> list[list[Token]]:
        """For each token, the whole words nearest to it by cosine."""
        ids = torch.tensor([token.id for token in tokens], dtype=torch.long, device=self.table.device)
        nearness = (self.table[ids] @ self.table.T / self.norms).masked_fill(~self.is_word, -torch.inf)
        nearness.scatter_(1, ids[:, None], -torch.inf)  # a token is not its own neighbour
        top = nearness.topk(min(count, len(self.norms)))
        return [
            [Token(i, self.spellings[i]) for i, value in zip(row, values, strict=True) if value > -torch.inf]
            for row, values in zip(top.indices.tolist(), top.values.tolist(), strict=True)
        ]

    def known(self, words: Iterable[str]) -> Iterator[Token]:
        """Those of `words` that are a single token."""
        return (Token(self.id_of[f" {word}"], f" {word}") for word in words if f" {word}" in self.id_of)

    def tokens(self, text: str) -> list[Token]:
        """All the tokens of `text`, punctuation included, spelt as they are there."""
        if text[:1].isalnum():
            text = f" {text}"  # some tokenizers have other ids for a word that opens a text
        found = []
        last_end = 0
        for token_id, (_, end) in zip(*self.reader.tokenize(text), strict=True):
            if piece := text[last_end:end].strip():
                found.append(Token(token_id, f" {piece}" if text[last_end].isspace() else piece))
                last_end = end
        return found

    def words(self, text: str) -> list[Word]:
        """The tokens of each word of `text`, spelt as they are there. Punctuation is left out."""
        text = f" {text.strip()}"
        words: list[Word] = []
        last_end = -1
        for token_id, (start, end) in zip(*self.reader.tokenize(text), strict=True):
            piece = text[start:end].strip()
            if not WORD.search(piece) or end <= last_end:
                continue
            if end - len(piece) == last_end:
                words[-1].append(Token(token_id, piece))
            else:
                words.append([Token(token_id, f" {piece}")])
            last_end = end
        return words

    def summed_embeddings(self, text: str) -> Tensor:
        """One side of eq. 10."""
        return self.vectors[self.reader.tokenize(text).ids].sum(0)


def spelt(tokens: Sequence[Token]) -> str:
    return "".join(token.spelling for token in tokens).strip()


def is_content(word: Word) -> bool:
    return spelt(word).lower() not in FUNCTION_WORDS


def interleave(sequences: Iterable[Iterable[Item]]) -> Iterator[Item]:
    """The first item of each sequence, then the second of each, and so on."""
    return (item for group in zip_longest(*sequences) for item in group if item is not None)
