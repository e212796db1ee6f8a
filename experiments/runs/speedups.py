"""Would three common speed-ups make a search's tries cheaper? Run nothing beside it.

Usage: python -m experiments.runs.speedups
"""

import copy
import time
from collections.abc import Callable
from typing import Any

import torch

import mrc_lab as lab
from mrc_lab._runtime import hardware
from mrc_lab.language import focus
from mrc_lab.readers import HuggingFaceReader
from mrc_lab.readers.batch import group_by_length, padded

PACKED_ROW = 256


def timed(name: str, work: Callable[[], Any]) -> Any:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    print(f"{name}: {seconds[0]:.1f} s at first, then {min(seconds[1:]):.2f} s", flush=True)
    return result


def packed(rows: list[list[int]]) -> list[dict[str, torch.Tensor]]:
    """Several texts in each row, which a mask keeps apart."""
    lines: list[list[tuple[int, int, int]]] = [[]]
    for number, row in enumerate(rows, 1):
        if len(lines[-1]) + len(row) > PACKED_ROW:
            lines.append([])
        lines[-1] += [(token, place, number) for place, token in enumerate(row)]
    filled = torch.tensor([line + [(0, 0, 0)] * (PACKED_ROW - len(line)) for line in lines])
    return [
        {
            "input_ids": ids,
            "position_ids": places,
            "attention_mask": (own[..., None] == own[:, None])[:, None],
        }
        for ids, places, own in (part.unbind(-1) for part in filled.split(6))
    ]


@torch.no_grad()
def main() -> None:
    reader = lab.load_reader(device="cpu")
    assert isinstance(reader, HuggingFaceReader)
    tries = [focus(example, 0) for example in lab.load_examples("squad-train", limit=120)]
    rows = [reader.tokenizer(e.question, e.context).input_ids[:PACKED_ROW] for e in tries]
    groups = group_by_length(list(map(len, rows)), reader.batch_tokens, 512)
    pairs = [padded([rows[i] for i in group], reader.device) for group in groups]
    batches = [{"input_ids": ids, "attention_mask": mask.long()} for ids, mask in pairs]

    def starts(model: Any, inputs: list[dict[str, torch.Tensor]], precision: str) -> torch.Tensor:
        with hardware.arithmetic(reader.device, precision):
            return torch.cat([model(**batch).start_logits.argmax(-1) for batch in inputs])

    usual = timed(f"As it is, in {reader.precision}", lambda: starts(reader.model, batches, reader.precision))
    rows_of_several = packed(rows)
    timed("Packed", lambda: starts(reader.model, rows_of_several, reader.precision))
    small = torch.ao.quantization.quantize_dynamic(copy.deepcopy(reader.model), {torch.nn.Linear})
    rough = timed("Quantised to 8 bits", lambda: starts(small, batches, "float32"))
    print(f"  Its likeliest start is another on {(rough != usual).sum()} of {len(usual)}")
    compiled = torch.compile(reader.model, dynamic=True)
    timed("Compiled", lambda: starts(compiled, batches, reader.precision))


if __name__ == "__main__":
    main()
