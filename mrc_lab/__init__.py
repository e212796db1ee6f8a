"""Fool reading-comprehension models with inserted text, and train them not to be fooled."""

from .attacks import attack
from .attacks.gradient import GradientAttack
from .attacks.search import AddAny, AddAnyExtend, AddCommon
from .data import load_examples, save_examples, split_examples
from .examples import Answer, Example
from .metrics import score
from .readers import EmbeddingTable, Reader, Tokens, VetoedReader, load_reader, new_reader
from .readers.retriever import Retriever
from .reporting import report
from .storage import VERSION
from .training import Recipe, harden, train

__version__ = VERSION
__all__ = [
    "AddAny",
    "AddAnyExtend",
    "AddCommon",
    "Answer",
    "EmbeddingTable",
    "Example",
    "GradientAttack",
    "Reader",
    "Recipe",
    "Retriever",
    "Tokens",
    "VetoedReader",
    "attack",
    "harden",
    "load_examples",
    "load_reader",
    "new_reader",
    "report",
    "save_examples",
    "score",
    "split_examples",
    "train",
]
