"""Atomic writes, versioned JSON files, and the fingerprints that say what a result was made from."""

import hashlib
import json
import math
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

VERSION = "0.3.0"
FORMAT = 1
PACKAGE = Path(__file__).parent.parent
SCRATCH = ".mrc_lab-scratch"  # ends the name of a lock, or of a folder in which something is being written

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    if named := os.environ.get("MRC_LAB_CACHE"):
        return Path(named)
    import pooch

    return pooch.os_cache("mrc_lab")


def data_folder() -> Path:
    """Searched before any download. `prepare` fills it."""
    return Path(os.environ.get("MRC_LAB_DATA") or cache_folder() / "course")


def prepared(model: str) -> str:
    """A model's copy in the data folder, if it has one and is no folder itself. Otherwise its name."""
    copy = data_folder() / "models" / model
    return str(copy) if copy.exists() and not Path(model).exists() else model


def packaged(name: str) -> Path:
    """A wheel carries the project's own data inside the package; a checkout keeps it in data/."""
    return PACKAGE / name if (PACKAGE / name).exists() else PACKAGE.parent / "data" / name


def require_free(path: PathLike, *, overwrite: bool = False, marker: str | None = None) -> None:
    """Refuse to replace a file unasked. A folder is replaced only if it holds `marker`, and so is ours."""
    path = Path(path)
    existing = path if path.is_dir() else next(up for up in path.absolute().parents if up.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise OSError(f"{path} cannot be written: {existing} is not a folder that you can write to.")
    if marker and path.is_file():
        raise FileExistsError(f"{path} is a file, and a folder is needed. Choose another name.")
    if not path.exists() or (marker and all(entry.name.endswith(SCRATCH) for entry in path.iterdir())):
        return
    if path.is_dir() and not (marker and (path / marker).exists()):
        raise FileExistsError(f"{path} is a folder that this call did not write. Choose another name.")
    if not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or use the overwrite option.")


@contextmanager
def atomic(path: PathLike, *, overwrite: bool = False, marker: str | None = None) -> Iterator[Path]:
    """Yield a scratch path; the file or folder written there takes the place of `path` once it is whole."""
    require_free(path, overwrite=overwrite, marker=marker)
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(suffix=SCRATCH, prefix=f".{path.name}.", dir=path.parent))
    try:
        try:
            yield scratch / "new"
        except (OSError, ValueError, TypeError):
            raise
        except Exception as error:  # each library has its own error for a full disk
            raise OSError(f"{path} could not be written. Is the disk full? ({first_line(error)})") from error
        (scratch / "usual").touch()  # safetensors writes files that only their owner can read
        for file in filter(Path.is_file, scratch.rglob("*")):
            if file.stat().st_mode != (scratch / "usual").stat().st_mode:
                shutil.copymode(scratch / "usual", file)
        if path.is_dir():  # a rename cannot replace a folder
            path.rename(scratch / "old")
        (scratch / "new").replace(path)
    finally:
        if not path.exists() and (scratch / "old").exists():
            (scratch / "old").rename(path)
        shutil.rmtree(scratch)


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs away from `path`. The system frees the lock of a run that is killed."""
    from filelock import FileLock, Timeout

    file = path.with_name(f".{path.name}.lock{SCRATCH}")
    try:
        lock = FileLock(file, blocking=False).acquire()
    except Timeout:
        raise OSError(
            f"{path} is in use by another run. Wait for it to end, or choose another name."
        ) from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove a file that is open
                file.unlink()


def discard(folder: Path) -> None:
    """Remove a folder of ours so that a kill leaves all of it or none."""
    with tempfile.TemporaryDirectory(suffix=SCRATCH, prefix=".", dir=folder.parent) as scratch:
        folder.rename(Path(scratch, "old"))


def remove_scratch(folder: PathLike) -> None:
    """Remove what killed writers left in a folder that nothing else is writing to."""
    for scratch in filter(Path.is_dir, Path(folder).glob(f".*{SCRATCH}")):
        shutil.rmtree(scratch)


def write_text(path: PathLike, text: str, *, overwrite: bool = False) -> None:
    with atomic(path, overwrite=overwrite) as scratch:
        scratch.write_bytes(text.encode())


def stamp(kind: str) -> dict[str, Any]:
    return {"kind": kind, "format": FORMAT, "mrc_lab": VERSION}


def check_stamp(record: Any, kind: str, source: PathLike) -> None:
    if not isinstance(record, dict) or record.get("kind") != kind or type(record.get("format")) is not int:
        raise ValueError(f"{source} is not a {kind} file of mrc_lab.")
    if record["format"] > FORMAT:
        raise ValueError(f"{source} has format {record['format']}, from a newer mrc_lab. Upgrade mrc_lab.")


def write_record(path: PathLike, kind: str, content: dict[str, Any], *, overwrite: bool = False) -> None:
    """A versioned JSON object, with a line for each field so that it reads and compares well."""
    fields = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in (stamp(kind) | content).items()]
    write_text(path, "{\n" + ",\n".join(fields) + "\n}\n", overwrite=overwrite)


def read_json(path: PathLike) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}.") from error


def read_record(path: PathLike, kind: str) -> dict[str, Any]:
    record = read_json(path)
    check_stamp(record, kind, path)
    return record


def cell_text(value: Any) -> str:
    """A value as a spreadsheet shows it."""
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        return "" if math.isnan(value) else str(int(value))
    return "" if value is None or type(value).__name__ == "NAType" else str(value)


def fingerprint(content: Any) -> str:
    """A short digest of anything that JSON can hold, dataclasses included."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=as_fields).encode()).hexdigest()[:16]


def as_fields(instance: Any) -> dict[str, Any]:
    """() and False are left out, so that a new, optional field changes no stored fingerprint or file."""
    return {name: value for name, value in vars(instance).items() if value != () and value is not False}


def code_fingerprint() -> str:
    """It changes with any edit of the package's code."""
    return fingerprint(
        [hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(PACKAGE.rglob("*.py"))]
    )


def environment() -> dict[str, Any]:
    """The code, libraries and hardware that a result came from."""
    import torch

    commit = None
    if (PACKAGE.parent / ".git").exists() and shutil.which("git"):
        describe = ["git", "describe", "--always", "--dirty", "--exclude=*"]
        commit = subprocess.run(describe, cwd=PACKAGE.parent, capture_output=True, text=True).stdout.strip()
    return {
        "commit": commit,
        "python": platform.python_version(),
        "libraries": {name: version(name) for name in ("torch", "transformers", "accelerate")},
        "cpu": f"{platform.system()} {platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
    }
