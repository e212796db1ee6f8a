"""DrQA's retriever (Chen et al. 2017): TF-IDF over words and pairs of words."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..examples import Example
from ..language import FUNCTION_WORDS

QUESTIONS_AT_ONCE = 256  # bounds the (questions, documents) matrix


class Retriever:
    """Finds the `documents` most like a question, by their words and, with `bigrams`, by pairs of words."""

    def __init__(self, documents: Iterable[str], *, bigrams: bool = True) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self.documents = [documents] if isinstance(documents, str) else list(documents)
        if not all(isinstance(document, str) for document in self.documents):
            raise TypeError("A retriever's documents are strings, such as the examples' `.context`.")
        if not any(letter.isalnum() for document in self.documents for letter in document):
            raise ValueError("A retriever needs at least one document with a word in it.")
        self.vectorizer = TfidfVectorizer(
            token_pattern=r"\w+",
            strip_accents="unicode",
            ngram_range=(1, 1 + bigrams),
            stop_words=sorted(FUNCTION_WORDS) if bigrams else None,  # or pairs like "of the" drown the rest
            sublinear_tf=True,
        )
        self.index = self.vectorizer.fit_transform(self.documents).T.tocsr()  # (terms, documents)

    def rank(self, questions: Sequence[str], *, k: int = 5) -> list[list[int]]:
        """For each of `questions`, the indices of its `k` best documents, best first."""
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        ranked: list[list[int]] = []
        for first in range(0, len(questions), QUESTIONS_AT_ONCE):
            scores = self.vectorizer.transform(questions[first : first + QUESTIONS_AT_ONCE]) @ self.index
            ranked += np.argsort(-scores.toarray(), kind="stable")[:, :k].tolist()
        return ranked

    def ask(self, question: str, *, k: int = 5) -> Example:
        """`question` as an example whose passage is the `k` best documents, between blank lines."""
        [best] = self.rank([question], k=k)
        return Example("retrieved", question, "\n\n".join(self.documents[i] for i in best))
