"""The veto: an adversarially trained adapter that may only rule tokens out."""

from .training import veto_loss

__all__ = ["veto_loss"]
