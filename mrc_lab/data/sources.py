"""The public data sets: in the user's data folder, or else downloaded."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._runtime import storage
from .._runtime.downloads import download

SQUAD = {"squad-train": "train", "squad-dev": "validation"}
CODALAB = "https://worksheets.codalab.org/rest/bundles/{}/contents/blob/"
COPY = (
    "https://raw.githubusercontent.com/MiuLab/QAInfomax/4a3338d200c489c9a22f2f70a2d67cc75ba984cf/squad_adv/{}"
)
DOWNLOADS = {  # the authors' address, that of a copy, and the SHA-256 that either must have
    "addsent": (
        [CODALAB.format("0xb765680b60c64d088f5daccac08b3905"), COPY.format("sample1k-HCVerifyAll.json")],
        "40e3602aa5195cdacd03904a9c301ceb17ccf730cc32bd3ab998b66b4401e660",
    ),
    "addonesent": (
        [CODALAB.format("0x3ac9349d16ba4e7bb9b5920e3b1af393"), COPY.format("sample1k-HCVerifySample.json")],
        "50420ac8d8b7547cd3715347c9a276802bc9466328ba0814adce4c20495e2889",
    ),
}
PACKAGED = ("sample", "honest")
NAMES = (*PACKAGED, *SQUAD, *DOWNLOADS)


def file_stem(name: str) -> str:
    return f"{name}-v1.1" if name in SQUAD else name


def local_file(source: storage.PathLike) -> Path | None:
    """The file that a name or a path stands for, if it is on this machine."""
    if source in PACKAGED:
        return storage.packaged(f"{source}.json")
    stem = storage.data_folder() / file_stem(str(source))
    places = [Path(f"{stem}.json"), Path(f"{stem}.json.gz")] if source in NAMES else [Path(source)]
    return next((path for path in places if path.is_file()), None)


def fetched(name: str) -> Path | Iterable[Any]:
    if name not in NAMES:
        raise FileNotFoundError(f"{name} is not a file, nor one of the names {', '.join(NAMES)}.")
    try:
        if name in DOWNLOADS:
            return download(*DOWNLOADS[name], f"{name}.json")
        import datasets

        return datasets.load_dataset("rajpurkar/squad", split=SQUAD[name])
    except (OSError, ValueError) as error:
        raise OSError(
            f"Could not download {name}. Put {file_stem(name)}.json in a folder, and name that folder in "
            f"MRC_LAB_DATA. The cause: {error}"
        ) from error
