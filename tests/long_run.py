"""A small `harden`, for tests that kill it or launch it twice: `long_run.py FOLDER [WHERE CALLS]`."""

import json
import os
import signal
import sys
from pathlib import Path

import tiny
import torch

import mrc_lab as lab
from mrc_lab._runtime import processes
from mrc_lab.attacks import runner
from mrc_lab.training import fit

ATTACK = lab.GradientAttack(tries=1, max_steps=3)
SIZES = {"recipe": lab.Recipe.plain()} | {
    "attacked": 7,
    "clean": 4,
    "counterparts": 0,
    "validation_size": 3,
    "epochs": 2,
    "batch_size": 5,
    "keep_failed": True,
}
OFTEN = [(fit, "SAVE_EVERY", 0), (runner, "PASSES_IN_A_PART", {"cpu": 52})]
MOMENTS = {
    "generation": (runner, "judged"),
    "training": (fit, "backpropagate"),
    "checkpoint": (torch, "save"),
    "reader": (lab.Reader, "save_weights"),
}


def harden(out, reader=None, examples=tiny.SAMPLE[:40], **changes):
    return lab.harden(reader or tiny.student(), examples, out=out, **{"attack": ATTACK} | SIZES | changes)


def watch(moment, after_call, set_attribute=setattr):
    owner, name = MOMENTS[moment]
    function = getattr(owner, name)

    def watched(*args, **options):
        result = function(*args, **options)
        after_call(*args)
        return result

    set_attribute(owner, name, watched)


def killed(out, moment, calls):
    seen = []
    watch(
        moment,
        lambda *_: seen.append(1) or (len(seen) == int(calls) and os.kill(os.getpid(), signal.SIGKILL)),
    )
    harden(out)


def launched(out):
    rank, attacked, taught = processes.rank(), [], []
    watch("generation", lambda _, edits: attacked.extend(edit.original.id for edit in edits))
    watch("training", lambda _, batch, *__: taught.append(len(processes.share(batch))))
    reader = tiny.student().double()
    reader.dropout.p = 0
    reader.mix.weight.data += rank  # the main process's weights must win
    run = harden(out, reader)
    seen = {
        "attacked": attacked,
        "taught": taught,
        "weights": run.reader.fingerprint(),
        "history": run.history,
    }
    Path(out).with_name(f"rank-{rank}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    for setting in OFTEN:
        setattr(*setting)
    (killed if sys.argv[2:] else launched)(*sys.argv[1:])
