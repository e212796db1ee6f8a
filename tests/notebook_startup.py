"""Named in PYTHONSTARTUP, this makes a notebook run on the stand-in GPU, unless there is a real one."""


def _start():
    import os
    import runpy
    from pathlib import Path

    import torch

    if not torch.cuda.is_available():
        module = runpy.run_path(str(Path(os.environ["PYTHONSTARTUP"]).with_name("stand_in_gpu.py")))
        torch.stand_in = module["stand_in_gpu"]("T4")  # kept, or it would be closed at once
        torch.stand_in.__enter__()


_start()
