"""Training a reader, and retraining it against an attack."""

from .adversarial import Recipe, harden
from .run import train

__all__ = ["Recipe", "harden", "train"]
