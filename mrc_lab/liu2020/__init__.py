"""Liu et al. (2020), "A Robust Adversarial Training Approach to Machine Reading Comprehension".

This folder is the paper's method, and nothing else. Read it with the paper open, in this order:

    settings.py       the published numbers
    vocabulary.py     the local vocabulary: the tokens that an attack may write
    soft_tokens.py    eq. 3 to 5: slots in the passage, each of which holds a mixture of those tokens
    losses.py         eq. 6 to 10: what the attack wants
    optimisation.py   eq. 11: gradient descent on the mixtures
    sampling.py       eq. 12 and 13: from mixtures to words
    retraining.py     Algorithm 1: attack, add the results to the data, retrain, repeat

Shapes: B examples, each with l slots that mix |V| candidate tokens, whose embeddings have width d.
docs/method.md lists what the paper leaves open, and what we chose there.
"""

from .losses import loss_terms
from .optimisation import random_start
from .sampling import largest_weight, nearest_embedding
from .soft_tokens import SoftBatch, with_slots
from .vocabulary import Lexicon

__all__ = [
    "Lexicon",
    "SoftBatch",
    "largest_weight",
    "loss_terms",
    "nearest_embedding",
    "random_start",
    "with_slots",
]
