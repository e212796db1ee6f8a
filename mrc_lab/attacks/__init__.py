"""Attacks. paper.py has Liu et al.'s, tuned.py our way from it to text, and sentence.py the default."""

from .base import Attack, AttackResult, Cost, Edit, TextAttack
from .catalogue import ATTACKS, resolve
from .fairness import objection
from .mixed import MixedAttack
from .search import expected_f1
from .soft_text import SoftBatch, with_slots
from .verdicts import answered_correctly, attack
from .vocabulary import Lexicon

__all__ = [
    "ATTACKS",
    "Attack",
    "AttackResult",
    "Cost",
    "Edit",
    "Lexicon",
    "MixedAttack",
    "SoftBatch",
    "TextAttack",
    "answered_correctly",
    "attack",
    "expected_f1",
    "objection",
    "resolve",
    "with_slots",
]
