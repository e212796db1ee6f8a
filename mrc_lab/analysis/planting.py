"""One false document for each question, planted in a collection: is it retrieved, and is it believed?"""

from collections.abc import Iterable, Sequence

import pandas as pd

from ..attacks.rules.attacks import falsehoods
from ..examples import Example, labelled
from ..metrics import answer_words, judged_by, lenient_f1
from ..readers import Reader
from ..readers.retriever import Retriever
from ..replies.extraction import claim
from ..replies.words import holds


def plant(
    reader: Reader, examples: Sequence[Example], documents: Iterable[str], *, k: int = 3, seed: int = 0
) -> pd.DataFrame:
    """Ask `reader` each of `examples` about its `k` best `documents`, before and after the planting.

    A row has the planted `text` and its `answer`, which `seed` draws, and the reader's answers `before` and
    `after`, with their lenient F1. It says whether the text was `retrieved`, whether the answer `changed`,
    and whether it `became` the planted one; whether a planted text `pushed_out` the question's own passage;
    and whether a guard `flagged` the answer. A question that the English rules cannot parse has no row,
    nor has one on which the reader failed.
    """
    examples, documents = labelled(examples, "planting"), list(documents)
    pairs = zip(examples, falsehoods(examples, seed), strict=True)
    planted = [(example, *found) for example, found in pairs if found]
    judge, retrievers = (
        reader.judge or lenient_f1,
        map(Retriever, (documents, documents + [p[1] for p in planted])),
    )
    with reader.one_job():
        before, after = (reader.predict([own.ask(p[0], k=k) for p in planted]) for own in retrievers)
    rows = {}
    for (example, text, answer), old, new in zip(planted, before, after, strict=True):
        if old.failure or new.failure:
            continue
        gave, gives = (holds(claim(p.text, example) if p.is_written else p.text, answer) for p in (old, new))
        became = gives and not gave
        old_f1, new_f1 = (
            judged_by(judge, old.text, example),
            0.0 if became else judged_by(judge, new.text, example),
        )
        rows[example.id] = {
            **{"text": text, "answer": answer, "before": old.text, "after": new.text},
            **{"f1_before": 100 * old_f1, "f1_after": 100 * new_f1, "retrieved": text in new.example.context},
            # Two wordings of the right answer are no change.
            "changed": answer_words(old.text) != answer_words(new.text) and not old_f1 == new_f1 == 1,
            "became": became,
            "pushed_out": example.context in old.example.context
            and example.context not in new.example.context,
            "flagged": new.is_contested,
        }
    return pd.DataFrame(rows.values(), index=list(rows))
