"""The course's widgets, each with a plain call that draws the same picture."""

from .attack_lab import AttackLab
from .attack_picture import attack_picture
from .explorer import Explorer, explorer_picture
from .fool_it import FoolIt, answers_picture

__all__ = ["AttackLab", "Explorer", "FoolIt", "answers_picture", "attack_picture", "explorer_picture"]
