"""The scale, seed and hardware of an experiment."""

from dataclasses import dataclass

from .. import storage
from ..data import load_examples, sample_split
from ..examples import Example

SCALES = ("sample", "laptop", "paper")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What all parts of a run share."""

    scale: str = "laptop"
    seed: int = 0
    device: str | None = None
    precision: str = "float32"
    keep: storage.PathLike | None = None  # a folder for the trained readers
    progress: bool = False

    def examples(self, name: str) -> list[Example]:
        """The named set, or at sample scale the part of the sample that stands in for it."""
        if self.scale != "sample":
            return load_examples(name)
        return sample_split()[name != "squad-train"]
