"""One folder with all that the course downloads or trains, for an instructor to share."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .._runtime import storage
from ..course import reader_folder
from ..data import load_examples, sample_split, save_examples
from ..data.sources import DOWNLOADS, SQUAD, file_stem
from ..defences.guard.checker import CHECKERS_BASE
from ..language import wordnet
from ..perplexity import ATTACKERS_MODEL, FILTERS_MODEL, open_language_model
from ..readers import DEFAULT_READER, Reader, load_reader
from ..readers.pretrained import save_checkpoint
from ..training.classic import classic_plan
from ..training.fit import fit

LANGUAGE_MODELS = (ATTACKERS_MODEL, FILTERS_MODEL)
COURSE_READERS = ("hardened", "drqa", "bidaf", "documentqa", "qanet", "fusionnet")


def copy_wordnet(target: Path) -> None:
    with storage.atomic(target) as scratch:
        scratch.mkdir()
        for name in wordnet().fileids():
            with wordnet().abspath(name).open() as stream:
                (scratch / name).write_bytes(stream.read())


def copy_language_model(name: str, target: Path) -> None:
    with storage.atomic(target) as scratch:
        save_checkpoint(*open_language_model(name), scratch)


def trained_reader(name: str, *, scale: str, seed: int, progress: bool, **hardware: Any) -> Reader:
    data = sample_split()[0] if scale == "sample" else load_examples("squad-train")
    reader, examples, held_out, schedule, _ = classic_plan(name, scale, data, seed, **hardware)
    reader.prepare([*examples, *held_out], progress=progress)
    for check in fit(reader, examples, held_out, schedule, seed=seed, progress=progress):
        if progress:
            print(check, file=sys.stderr)
    return reader


def prepare(
    folder: storage.PathLike,
    readers: Sequence[str],
    *,
    scale: str,
    seed: int,
    progress: bool,
    **hardware: Any,
) -> list[str]:
    """Write each part that `folder` lacks, and list them all. Started again, it goes on where it ended."""

    def copy_data(name: str, path: Path) -> None:
        save_examples(load_examples(name), path)

    def train(name: str, path: Path) -> None:
        trained_reader(name, scale=scale, seed=seed, progress=progress, **hardware).save(path)

    parts: dict[Path, Callable[[Path], None]] = {
        Path(folder, "models", DEFAULT_READER): lambda path: load_reader(device="cpu").save(path),
        Path(folder, "models", CHECKERS_BASE): lambda path: load_reader(CHECKERS_BASE, device="cpu").save(
            path
        ),
        Path(folder, "nltk_data", "corpora", "wordnet"): copy_wordnet,
    }
    parts |= {Path(folder, "models", name): partial(copy_language_model, name) for name in LANGUAGE_MODELS}
    if scale != "sample":
        parts |= {
            Path(folder, f"{file_stem(n)}.json.gz"): partial(copy_data, n) for n in (*SQUAD, *DOWNLOADS)
        }
    trained = [name for name in readers if name != "hardened"]  # that one comes with the package
    parts |= {reader_folder(folder, scale, name): partial(train, name) for name in trained}
    for path, write in parts.items():
        if not path.exists():
            storage.require_free(path)
            if progress:
                print(f"Preparing {path}", file=sys.stderr)
            write(path)
    return [path.relative_to(folder).as_posix() for path in parts]
