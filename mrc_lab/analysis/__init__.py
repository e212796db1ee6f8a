"""Figures about texts and answers, as DataFrames. Nothing here draws."""

from .distance import band, distance, outcomes
from .planting import plant
from .similarity import AXES, covered, similarities

__all__ = ["AXES", "band", "covered", "distance", "outcomes", "plant", "similarities"]
