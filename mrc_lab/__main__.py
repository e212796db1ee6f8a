"""The command line: the package's calls for long, headless runs."""

import argparse
import json
import sys
import time
from typing import Any

from . import records, storage
from .data import load_examples
from .metrics import score
from .readers import DEFAULT_READER, load_reader


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m mrc_lab")
    parser.add_argument("command", choices=["evaluate"])
    parser.add_argument("--model", default=DEFAULT_READER)
    parser.add_argument("--data", default="sample")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record")
    args = parser.parse_args()
    examples = load_examples(args.data, limit=args.limit, seed=args.seed)
    reader = load_reader(args.model)
    origin = records.provenance(reader, examples, seed=args.seed)
    started = time.perf_counter()
    result = score(examples, reader.predict(examples, progress=True))
    summary: dict[str, Any] = {"aggregate": "mean", **records.score_summary(result)}
    if args.record:
        inputs = {"command": args.command, "model": args.model, "data": args.data, "limit": args.limit}
        timing = {"seconds": round(time.perf_counter() - started, 1)}
        details = {"summary": summary, "questions": records.score_rows(result)}
        storage.write_record(args.record, "result", inputs | origin | timing | details)
    json.dump(summary, sys.stdout)


if __name__ == "__main__":
    main()
