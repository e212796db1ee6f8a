"""Loading, splitting and saving examples."""

from .answers import occurrences
from .loading import load_examples, sample_split
from .saving import require_json_name, save_examples
from .splits import split_examples, subsample

__all__ = [
    "load_examples",
    "occurrences",
    "require_json_name",
    "sample_split",
    "save_examples",
    "split_examples",
    "subsample",
]
