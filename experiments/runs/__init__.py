"""Every experiment by its name, and its parts by theirs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mrc_lab.readers.classic import ABLATION
from mrc_lab.training.classic import LARGER_BUDGETS

from . import full_size, guard
from .ablation import TAUGHT, ablate
from .benchmark import BENCHMARK, TUNING, run_entry
from .checker import train_checker
from .classic import COMPARED, compare_reader, retriever_recall, training_speed
from .kinds import KINDS, compare_kind, kept_abstention, tuned_texts
from .retraining import FIGURE_3, TABLE_2, TABLE_4, run_row
from .sets import SEARCHES, search_texts
from .setup import Setup
from .stopping import stopping_rules
from .veto import FRESH, TEXTS, compare_texts, fresh_attack

EXPERIMENTS: dict[str, dict[str, Callable[[Setup], dict[str, Any]]]] = {
    "benchmark": {name: partial(run_entry, entry, name) for name, entry in BENCHMARK.items()},
    "tuning": {name: partial(run_entry, entry, name) for name, entry in TUNING.items()},
    "stopping": {"paper": stopping_rules},
    "texts": {name: partial(compare_texts, name) for name in TEXTS},
    "fresh": {name: partial(fresh_attack, name) for name in FRESH},
    "kinds": {"texts": tuned_texts, "abstention": kept_abstention}
    | {name: partial(compare_kind, name) for name in KINDS},
    "searched": {method.name: partial(search_texts, label) for label, method in SEARCHES.items()}
    | {f"{m.name}-transfer": partial(search_texts, label, transfer=True) for label, m in SEARCHES.items()},
    **{
        table: {name: partial(run_row, row, name) for name, row in rows.items()}
        for table, rows in {"table2": TABLE_2, "figure3": FIGURE_3, "table4": TABLE_4}.items()
    },
    "readers": {name: partial(compare_reader, name) for name in (*LARGER_BUDGETS, *COMPARED)},
    "ablation": {
        f"{preset}{'-taught' * taught}-{repeat}": partial(ablate, preset, repeat, taught=taught)
        for repeat in range(3)
        for taught, presets in ((False, ABLATION), (True, TAUGHT))
        for preset in presets
    },
    "full-size": full_size.PARTS,
    "checker": {"training": train_checker},
    "guard": guard.PARTS,
    "retriever": {"dev": retriever_recall},
    "training-speed": {"drqa": training_speed},
}
TAKE_A_MODEL = ("texts", "fresh", "searched", "table2", "figure3", "table4")
