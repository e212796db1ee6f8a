"""The time and memory that a piece of work takes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

SAMPLE_EVERY = 0.2  # seconds


@contextmanager
def measured() -> Iterator[dict[str, float]]:
    """Yield a dict that is filled at the end. On a shared machine `cpu_seconds` says more than `seconds`."""
    import psutil

    process, done = psutil.Process(), threading.Event()
    figures: dict[str, float] = {}
    peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while not done.wait(SAMPLE_EVERY):
            peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    wall, cpu = time.perf_counter(), time.process_time()
    try:
        yield figures
    finally:
        done.set()
    figures["seconds"] = round(time.perf_counter() - wall, 2)
    figures["cpu_seconds"] = round(time.process_time() - cpu, 2)
    figures["peak_gb"] = round(peak / 1e9, 2)
