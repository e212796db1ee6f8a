"""Training a reader, and retraining it against an attack."""

from .harden import harden
from .recipe import Recipe
from .run import train

__all__ = ["Recipe", "harden", "train"]
