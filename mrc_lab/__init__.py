from .data import load_examples, save_examples, split_examples
from .examples import Answer, Example
from .metrics import score
from .readers import load_reader
