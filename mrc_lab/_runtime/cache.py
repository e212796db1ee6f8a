"""Annotations and WordNet look-ups, kept between runs as JSON in one SQLite file."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from .storage import cache_folder

REMEMBERED = 50_000  # entries of each kind that also stay in memory


@contextmanager
def database() -> Iterator[sqlite3.Connection]:
    """A connection for each use, so that threads and processes can share the file."""
    path = cache_folder() / "language.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
            connection.execute("CREATE TABLE IF NOT EXISTS entry (kind, key, value, PRIMARY KEY (kind, key))")
            yield connection
    except (sqlite3.Error, OSError) as error:
        raise OSError(
            f"The cache {path} cannot be used ({error}): delete it, or name another folder in MRC_LAB_CACHE."
        ) from error


class Cached:
    """`compute`, which maps a list of strings to a list of JSON values, run once for each string.

    Change `kind` whenever `compute` changes its results.
    """

    def __init__(self, kind: str, compute: Callable[[list[str]], list[Any]]) -> None:
        self.kind = kind
        self.compute = compute
        self.memory: dict[str, Any] = {}

    def __call__(self, keys: Sequence[str], *, keep: bool = True) -> list[Any]:
        """Without `keep`, new values stay off the disk: a search makes millions of texts."""
        if len(self.memory) > REMEMBERED:
            self.memory = {}
        found = self.memory
        if missing := [key for key in dict.fromkeys(keys) if key not in found]:
            with database() as connection:
                query = "SELECT key, value FROM entry WHERE kind = ? AND key = ?"
                rows = [row for key in missing for row in connection.execute(query, (self.kind, key))]
            found.update((key, json.loads(value)) for key, value in rows)
        if missing := [key for key in missing if key not in found]:
            found.update(zip(missing, self.compute(missing), strict=True))
            if keep:
                with database() as connection:
                    rows = [(self.kind, key, json.dumps(found[key])) for key in missing]
                    connection.executemany("INSERT OR REPLACE INTO entry VALUES (?, ?, ?)", rows)
        return [found[key] for key in keys]
