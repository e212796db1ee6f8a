"""An endpoint's answers on disk, so that a run which was stopped need not pay for them again."""

import json
import time

from .._runtime.cache import database

WHILE_RESUMABLE, FOR_GOOD = "an unfinished run's answers", "an endpoint's whole answers"
RESUMABLE_SECONDS = 7 * 24 * 3600  # the model behind a name may change


def recall(kind: str, key: str) -> str | None:
    with database() as connection:
        row = connection.execute("SELECT value FROM entry WHERE kind = ? AND key = ?", (kind, key)).fetchone()
    if row is None:
        return None
    asked_at, text = json.loads(row[0])
    return text if kind == FOR_GOOD or time.time() - asked_at < RESUMABLE_SECONDS else None


def keep(kind: str, key: str, text: str) -> None:
    with database() as connection:
        row = kind, key, json.dumps([time.time(), text])
        connection.execute("INSERT OR REPLACE INTO entry VALUES (?, ?, ?)", row)


def forget(endpoint: str) -> None:
    """All that unfinished runs on this `endpoint` have left."""
    with database() as connection:
        connection.execute(
            "DELETE FROM entry WHERE kind = ? AND key LIKE ?", (WHILE_RESUMABLE, f"{endpoint} %")
        )
