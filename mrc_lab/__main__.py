"""The command line: the package's calls, for long, headless runs."""

import argparse
import json
import sys
import time
import warnings
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from . import records, storage
from .attacks import ATTACKS, Attack, GradientAttack, answered_correctly, attack, resolve
from .data import NAMES, load_examples, require_json_name, save_examples
from .examples import Example
from .metrics import rate_interval, score
from .readers import DEFAULT_READER, Reader, load_reader, new_reader
from .training import Recipe, harden, train
from .training.adversarial import ONE_TRY

Args = argparse.Namespace
Outcome = tuple[dict[str, Any], dict[str, Any]]  # what is printed, and what else --record keeps


def run_evaluate(args: Args, reader: Reader, examples: list[Example]) -> Outcome:
    """Score a reader: EM and F1."""
    predictions = reader.predict(examples, progress=not args.quiet)
    if args.out:
        storage.write_text(
            args.out, json.dumps({p.id: p.text for p in predictions}), overwrite=args.overwrite
        )
    aggregates = ("mean", "worst") if any(example.is_attacked for example in examples) else ("mean",)
    scores = {name: score(examples, predictions, aggregate=name) for name in aggregates}
    summary = {name: records.score_summary(result) for name, result in scores.items()}
    return summary, {"questions": {name: records.score_rows(result) for name, result in scores.items()}}


def run_attack(args: Args, reader: Reader, examples: list[Example]) -> Outcome:
    """Insert text that fools a reader, and save the edited examples."""
    method = resolve(attack_settings(args, args.set, GradientAttack()))
    if args.out:
        require_json_name(args.out)
    if args.correct is not None:
        examples = answered_correctly(reader, examples, args.correct, seed=args.seed)
    results = attack(reader, examples, method, seed=args.seed, progress=not args.quiet)
    if args.out:
        made = {"attack": method.settings()} | records.provenance(reader, examples, seed=args.seed)
        save_examples([r.example for r in results], args.out, overwrite=args.overwrite, record=made)
    counts = Counter(result.status for result in results)
    summary: dict[str, Any] = {s: counts[s] for s in ("fooled", "resisted", "already_wrong", "skipped")}
    if tried := counts["fooled"] + counts["resisted"]:
        summary["fooled_percent"] = 100 * counts["fooled"] / tried
        summary["fooled_interval"] = rate_interval(counts["fooled"], tried)
    questions = {r.original.id: {"status": r.status, **asdict(r.cost)} for r in results}
    return summary, {"correct": args.correct, "attack": method.settings(), "questions": questions}


def run_train(args: Args, reader: Reader, examples: list[Example]) -> Outcome:
    """Train a reader."""
    options = training_options(args)
    return {"history": train(reader, examples, **options).history}, {"settings": schedule(args)}


def run_harden(args: Args, reader: Reader, examples: list[Example]) -> Outcome:
    """Retrain a reader on texts that fool it (Liu et al., Algorithm 1)."""
    default = GradientAttack.paper() if args.paper else ONE_TRY
    method = None if args.attack == "none" else resolve(attack_settings(args, args.attack_set, default))
    recipe = Recipe.paper() if args.paper else Recipe()
    run = harden(reader, examples, attack=method, recipe=recipe, **training_options(args))
    settings = {"settings": asdict(recipe) | schedule(args), "attack": method.settings() if method else None}
    return {"history": run.history}, settings


def saved_settings(args: Args) -> dict[str, Any]:
    """What `--like` names: a run.json, a result, or examples that `attack` saved."""
    if not args.like:
        return {}
    saved = json.loads(Path(args.like).read_bytes())
    saved = saved.get("record", saved) if isinstance(saved, dict) else {}
    if not saved.get("attack") and not saved.get("settings"):
        raise ValueError(f"{args.like} records no settings.")
    return saved


def attack_settings(args: Args, changes: list[tuple[str, Any]], default: Attack) -> dict[str, Any]:
    saved = saved_settings(args).get("attack") or default.settings()
    return ({"name": args.attack} if args.attack else saved) | dict(changes)


def schedule(args: Args) -> dict[str, Any]:
    flags = {name: getattr(args, name, None) for name in ("epochs", "iterations", "attacked")}
    given = {name: value for name, value in flags.items() if value is not None}
    return saved_settings(args).get("settings", {}) | given | dict(args.set)


def training_options(args: Args) -> dict[str, Any]:
    validation = load_examples(args.validation) if args.validation else None
    where = {"out": args.out, "overwrite": args.overwrite}
    return schedule(args) | where | {"validation": validation, "seed": args.seed, "progress": not args.quiet}


def value(text: str) -> Any:
    """A number, true, false, null or a list, as in JSON; anything else is a word."""
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


def setting(text: str) -> tuple[str, Any]:
    name, equals, given = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.replace("-", "_"), value(given)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m mrc_lab", description=__doc__, allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True)
    changes: dict[str, Any] = {"type": setting, "action": "append", "default": [], "metavar": "NAME=VALUE"}
    for run in (run_evaluate, run_attack, run_train, run_harden):
        name = run.__name__.removeprefix("run_")
        trains = name in ("train", "harden")
        command = commands.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
        command.set_defaults(run=run, new=False)
        add = command.add_argument
        add("--model", default=DEFAULT_READER, help="a Hugging Face name or a folder (default: DistilBERT)")
        add("--data", default="sample", help=f"a file, or one of: {', '.join(NAMES)} (default: sample)")
        add("--limit", type=int, help="draw this many questions")
        add("--seed", type=int, default=0)
        add("--device", help="such as cpu or cuda:1 (default: CUDA if there is one)")
        product = "the run's folder" if trains else f"a JSON file for the {OUTPUTS[name]}"
        add("--out", required=trains, help=product)
        add("--record", help="a JSON file for the result and how it was made; it holds no passage text")
        add("--overwrite", action="store_true", help="replace earlier output")
        add("--json", action="store_true", help="print one JSON object")
        add("--quiet", action="store_true", help="no progress bars")
        if name != "evaluate":
            add("--set", **changes, help=f"change a setting of the {'training' if trains else 'attack'}")
            add("--like", metavar="FILE", help="start from the settings that this output recorded")
        if name == "attack":
            add("--correct", type=int, metavar="N", help="draw N questions that the reader answers correctly")
        if name in ("attack", "harden"):
            add("--attack", help=f"one of: {', '.join(ATTACKS)}" + "; or none, for a clean control" * trains)
        if trains:
            add("--validation", help="data for early stopping (default: held-out articles of --data)")
            add("--epochs", type=int)
        if name == "train":
            add("--new", action="store_true", help="--model is a plain encoder: give it a span head")
        if name == "harden":
            add("--iterations", type=int)
            add("--attacked", type=value, help="examples in each iteration: a count, or a share such as 0.05")
            add("--attack-set", **changes, help="change a setting of the attack")
            add("--paper", action="store_true", help="the paper's sizes and attack, which need a GPU")
    return parser


OUTPUTS = {"evaluate": "predictions", "attack": "edited examples"}


def execute(args: Args) -> dict[str, Any]:
    for path in (args.record, args.out if args.command in OUTPUTS else None):
        if path:  # found out now, not after an hour's work
            storage.require_free(path, overwrite=args.overwrite)
    examples = load_examples(args.data, limit=args.limit, seed=args.seed)
    if args.new:
        reader = new_reader(args.model, seed=args.seed, device=args.device)
    else:
        reader = load_reader(args.model, device=args.device)
    origin = records.provenance(reader, examples, seed=args.seed) if args.record else {}
    started = time.perf_counter()
    summary, details = args.run(args, reader, examples)
    if args.record:
        inputs = {name: getattr(args, name) for name in ("command", "model", "data", "limit")}
        result = {"seconds": round(time.perf_counter() - started, 1), "summary": summary}
        storage.write_record(
            args.record, "result", inputs | origin | result | details, overwrite=args.overwrite
        )
    return summary


def as_text(summary: dict[str, Any]) -> str:
    import pandas as pd

    def show(item: Any) -> str:
        if isinstance(item, tuple):
            return f"{show(item[0])} to {show(item[1])} (95%)"
        return "-" if item is None else f"{item:.2f}" if isinstance(item, float) else str(item)

    def line(row: dict[str, Any]) -> str:
        return "  ".join(f"{name} {show(item)}" for name, item in row.items())

    if "history" in summary:
        rows = [{name: show(item) for name, item in row.items()} for row in summary["history"]]
        return pd.DataFrame(rows).fillna("-").to_string(index=False)
    return "\n".join(f"{k}: {line(v) if isinstance(v, dict) else show(v)}" for k, v in summary.items())


def main(argv: list[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
        try:
            summary = execute(args)
        except (ValueError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
    print(json.dumps(summary) if args.json else as_text(summary))
    return 0


if __name__ == "__main__":
    sys.exit(main())
