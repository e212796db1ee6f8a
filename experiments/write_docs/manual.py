"""The parts of the manual that follow from the code or from data/results.

A table under `<!-- table: FILE.NAME -->` keeps its heading, and gets its rows from NAME in tables/FILE.py.
docs/reference.md is written whole, from the docstrings of the public names.
"""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from .. import ROOT
from . import course_figures

DOCS = ROOT / "docs"
TABLE = re.compile(r"(<!-- table: (\w+)\.(\w+) -->\n\|.*\n\|.*\n)(?:\|.*\n)*")
PUBLIC_MODULES = (
    "mrc_lab",
    "mrc_lab.attacks",
    "mrc_lab.attacks.paper",
    "mrc_lab.attacks.rules",
    "mrc_lab.attacks.tuned",
    "mrc_lab.training.distillation",
    "mrc_lab.defences.perplexity_filter",
    "mrc_lab.perplexity",
    "mrc_lab.analysis",
    "mrc_lab.language",
    "mrc_lab.readers.classic",
    "mrc_lab.course",
    "mrc_lab.views.plots",
    "mrc_lab.views.widgets",
)
PUBLIC_METHODS = {
    "Attack": ("edits", "teaches", "settings"),
    "BaseReader": ("rank_answers", "predict", "top_spans", "gradient_source", "save", "fingerprint"),
    "Batch": ("fill_slots",),
    "Defence": ("answer_from",),
    "Example": ("insert", "excerpt"),
    "GradientAttack": ("paper", "teaching", "steps"),
    "GuardedReader": ("certified", "calibrate"),
    "Lexicon": ("local_vocabulary",),
    "Reader": ("predict", "top_spans", "save", "encode", "windows", "log_probs", "loss", "fingerprint"),
    "Recipe": ("plain", "paper"),
    "Retriever": ("rank", "ask"),
    "TextAttack": ("write",),
    "VetoedReader": ("retrained", "both_readings"),
}
CONSTANTS = {
    "ABLATION": "The settings of each preset of Yerukola and Kamath's DrQA.",
    "ATTACKS": "What each attack's name stands for.",
    "AXES": "The names of Fig. 2's two columns.",
    "COLOURS": "Six colours that colour-blind readers can tell apart.",
    "FUNCTION_WORDS": "English words that carry little meaning, in lower case.",
    "ORANGE": "The colour of inserted text.",
    "SET_NAMES": "Each test set's plain name, by its label or its attack.",
    "SKY": "A light blue.",
}


def public_names() -> Iterator[tuple[str, str, Any]]:
    """Each under the first module that offers it."""
    seen = set()
    for module in map(import_module, PUBLIC_MODULES):
        for name in (name for name in module.__all__ if name not in seen):
            seen.add(name)
            yield module.__name__, name, getattr(module, name)
            for method in PUBLIC_METHODS.get(name, ()):
                yield module.__name__, f"{name}.{method}", getattr(getattr(module, name), method)


def arguments(thing: Any) -> list[inspect.Parameter]:
    is_torchs = getattr(thing, "__init__", None) is torch.nn.Module.__init__
    given = [] if is_torchs else inspect.signature(thing).parameters.values()
    return [argument.replace(annotation=argument.empty) for argument in given if argument.name != "self"]


def reference() -> str:
    lines, section = (
        ["# Reference", "", "The public names. [API and command line](api.md) is the guide to them."],
        "",
    )
    for module, name, thing in public_names():
        lines += ["", f"## `{module}`", "", "| Name | What it is |", "|---|---|"] * (module != section)
        section, text = module, CONSTANTS.get(name) or " ".join(thing.__doc__.split())
        listed = [] if name in CONSTANTS else arguments(thing)
        named = [f"{p.name}=" if p.default is not p.empty else str(p) for p in listed]
        call = f"({', '.join(named if len(named) < 13 else ['...'])})" * (name not in CONSTANTS)
        lines.append(f"| `{name}{call}` | {text.replace('|', '&#124;')} |")
    return "\n".join(lines) + "\n"


def pages() -> dict[Path, str]:
    def filled(table: re.Match[str]) -> str:
        rows = getattr(import_module(f"experiments.tables.{table[2]}"), table[3])
        return table[1] + "".join(f"{row}\n" for row in rows())

    written = {path: TABLE.sub(filled, path.read_text(encoding="utf-8")) for path in DOCS.glob("*.md")}
    return written | {DOCS / "reference.md": reference(), course_figures.FILE: course_figures.text()}
