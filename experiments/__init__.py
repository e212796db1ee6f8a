"""The runs behind the manual's figures, and the code that writes its tables. Run them from a checkout."""

from pathlib import Path

ROOT = Path(__file__).parent.parent
