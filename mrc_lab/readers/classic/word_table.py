"""A text's annotations as one array, so that a batch's features take a few array operations.

With a Python loop over the words at each step, a GPU would spend most of its time waiting.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np

from .annotation import Word, annotate, annotate_ahead

# A table has a row for each word, and these columns. Equal strings have equal numbers, and 0 is padding.
START, END, CASED, UNCASED, LEMMA, TAG, ENTITY = range(7)
LETTERS = slice(7, 11)  # the word's first 16 bytes, four in a column
MOST_WORDS = 5_000_000  # that stay in memory: SQuAD's training set has 3.4 million

number_of: dict[str, int] = defaultdict(count(1).__next__)


def as_table(words: Sequence[Word]) -> np.ndarray:
    numbers = [
        (start, start + len(text), number_of[text], number_of[text.lower()], number_of[lemma], tag, entity)
        for start, text, lemma, tag, entity in words
    ]
    letters = np.array([word.text.encode() for word in words], "S16").view(np.int32)
    return np.hstack([np.array(numbers, np.int32).reshape(-1, 7), letters.reshape(-1, 4)])


def padded_tables(tables: Sequence[np.ndarray]) -> np.ndarray:
    """(tables, words, columns), padded with 0."""
    lengths = np.array([len(table) for table in tables])
    is_word = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros((*is_word.shape, LETTERS.stop), np.int32)
    padded[is_word] = np.concatenate(tables)
    return padded


class WordTables(dict[str, np.ndarray]):
    """Each text's table, made when it is first asked for."""

    words = 0

    def __missing__(self, text: str) -> np.ndarray:
        if self.words > MOST_WORDS:
            self.clear()
        self[text] = table = as_table(annotate(text))
        self.words += len(table)
        return table

    def clear(self) -> None:
        super().clear()
        annotate.cache_clear()
        self.words = 0

    def prepare(self, texts: Sequence[str], *, keep: bool) -> None:
        """Many at once, which is quicker. With `keep`, their annotations are stored on disk too."""
        new = [text for text in texts if text not in self]
        annotate_ahead(new, keep=keep)
        for text in new:
            self[text]


tables = WordTables()
