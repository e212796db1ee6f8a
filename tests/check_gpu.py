"""Check a GPU: every reader against the CPU, saving and resuming, and then its speed on a BERT-base.

It needs torch, transformers, accelerate, pytest and the usual scientific packages, but no network, no
checkpoint and no installing. docs/hardware.md explains what it prints.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import bare_host
import pytest
import torch

ROOT = Path(__file__).resolve().parent.parent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", metavar="FILE", help="a JSON file for the figures")
    parser.add_argument("--host-only", action="store_true", help="time only the host's work; needs no GPU")
    parser.add_argument("--toy", action="store_true", help="one check, and a tiny model: to try this script")
    args = parser.parse_args()
    if not (args.host_only or torch.cuda.is_available()):
        sys.exit("PyTorch finds no CUDA GPU. --host-only needs none.")

    sys.path.insert(0, str(ROOT))
    bare_host.without_pydantic()
    bare_host.without_sentencex()
    from mrc_lab._runtime import storage

    if args.record and Path(args.record).exists():
        sys.exit(f"{args.record} exists. Choose another name.")
    status = 0
    if not args.host_only:
        chosen = "real and whole_small_harden and drqa" if args.toy else "real"
        options = ["-q", "--noconftest", "-p", "no:cacheprovider", "--tb=short", "-k", chosen]
        status = int(pytest.main([str(ROOT / "tests" / "test_cuda.py"), *options]))

    import gpu_speed

    with tempfile.TemporaryDirectory() as cache:
        os.environ["MRC_LAB_CACHE"] = cache
        summary = gpu_speed.measure(host_only=args.host_only, toy=args.toy)
    print(gpu_speed.describe(summary))
    if args.record:
        checks = None if args.host_only else status == 0
        record = {"command": "check_gpu", "toy": args.toy, "checks_passed": checks, "summary": summary}
        storage.write_record(args.record, "result", record | {"environment": storage.environment()})
    return status


if __name__ == "__main__":
    sys.exit(main())
