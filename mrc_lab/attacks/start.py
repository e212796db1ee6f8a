"""The tuned attack's first text: the question, with one key word changed and a wrong answer put in."""

import random

from ..examples import Example
from ..language import WH_WORDS, answer_sentence, related_words
from .vocabulary import Lexicon, LocalVocabulary, Token, is_content, spelt


def key_words(lexicon: Lexicon, example: Example, count: int, rng: random.Random) -> list[str]:
    """Question words to withhold, so that the text is about something else and does not answer it.

    Names and numbers come first, because their neighbours mean something else; then words that the answer
    sentence shares. A withheld word's synonyms go with it.
    """
    sentence = example.context[slice(*answer_sentence(example))].lower()
    words = [spelt(word) for word in lexicon.words(example.question) if is_content(word)]
    rng.shuffle(words)

    def rank(word: str) -> tuple[bool, bool]:
        is_name = not word.islower() and not example.question.lstrip().startswith(word)
        return not is_name, word.lower() not in sentence

    chosen = sorted(words, key=rank)[:count]
    return chosen + [synonym for word in chosen for synonym in related_words(word)["synonym"]]


def question_start(
    lexicon: Lexicon, example: Example, vocabulary: LocalVocabulary, length: int, rng: random.Random
) -> list[int]:
    """At most `length` candidates, as indices into `vocabulary`."""
    tokens = map(Token, vocabulary.ids, vocabulary.spellings)
    index = {token: i for i, token in enumerate(tokens)}

    def stand_in(word: list[Token]) -> list[int]:
        near = [index[token] for token in lexicon.neighbours(word[:1])[0] if token in index]
        return [rng.choice(near[:3])] if near else []

    answer = [word for word in lexicon.words(example.answers[0].text) if is_content(word)]
    wrong_answer = [i for word in answer[:2] for i in stand_in(word)] or [rng.randrange(len(vocabulary))]

    words = lexicon.words(example.question)[: lexicon.reader.max_question_tokens]
    asking = next((i for i, word in enumerate(words) if spelt(word).lower() in WH_WORDS), len(words))
    parts = {
        i: [index[t] for t in word] if all(t in index for t in word) else stand_in(word)
        for i, word in enumerate(words)
        if i != asking
    }
    # Too long a question loses its function words first, then the words furthest from its wh-word.
    for i in sorted(parts, key=lambda i: (is_content(words[i]), -abs(i - asking))):
        if sum(map(len, parts.values())) + len(wrong_answer) > length:
            del parts[i]
    parts[asking] = wrong_answer
    return [choice for _, part in sorted(parts.items()) for choice in part][:length]
