"""The default device and precision, and what differs on a Mac and on Windows."""

import os
import subprocess
import sys

import psutil
import pytest
import tiny
import torch
from stand_in_gpu import stand_in_gpu
from tiny import SAMPLE
from torch import nn

import mrc_lab as lab
from mrc_lab import readers
from mrc_lab._cli.main import main
from mrc_lab._runtime import hardware, storage


def wide(kind="bert"):
    return tiny.transformer(kind, tiny.word_piece_tokenizer(), hidden_size=256, num_hidden_layers=1)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda host, gpu: host + gpu,
        lambda host, gpu: torch.cat([gpu, host]),
        lambda host, gpu: host[gpu.long()],
        lambda host, gpu: nn.Linear(2, 1).cuda()(host),
        lambda host, gpu: nn.Linear(2, 1)(gpu[:2] * 2),
        lambda host, gpu: host.sum().add_(gpu.sum()),
        lambda host, gpu: gpu.new_zeros(2).numpy(),
    ],
)
def test_the_stand_in_refuses_what_cuda_refuses(mistake):
    with stand_in_gpu(), pytest.raises((RuntimeError, TypeError), match="device"):
        mistake(torch.ones(2), torch.ones(2, device="cuda"))


def test_the_stand_in_allows_what_cuda_allows():
    with stand_in_gpu():
        host = torch.ones(2, requires_grad=True)
        gpu = host.cuda()[torch.tensor([1, 0])] * torch.tensor(3.0)
        [gradient] = torch.autograd.grad(gpu.sum(), host)
        assert gpu.is_cuda and gradient.numpy().tolist() == [3, 3] == gpu.detach().cpu().numpy().tolist()


@pytest.mark.parametrize(("model", "best"), [("T4", "float16"), ("H100", "bfloat16")])
def test_the_default_precision_is_the_gpus_best_and_is_recorded(model, best, tmp_path):
    wide().save(tmp_path / "wide")
    with stand_in_gpu(model):
        assert lab.load_reader(tmp_path / "wide").precision == best
        assert lab.load_reader(tmp_path / "wide", precision="float32").precision == "float32"
        options = (
            f"--paper --iterations 1 --attacked 1 --attack-set max_steps=1 --limit 8 --out {tmp_path}/run"
        )
        assert main(["harden", "--model", str(tmp_path / "wide"), "--epochs", "1", *options.split()]) == 0
    assert storage.read_json(tmp_path / "run" / "run.json")["precision"] == best


def test_the_precision_follows_a_reader_to_its_device():
    reader = lab.VetoedReader(wide())
    with stand_in_gpu("T4"):
        assert reader.cuda().precision == reader.retrained().precision == "float16"


def test_a_t4_refuses_bfloat16_and_keeps_t5_out_of_float16():
    reader = wide()
    with stand_in_gpu("T4"):
        with pytest.raises(ValueError, match="only emulate bfloat16"):
            reader.cuda().precision = "bfloat16"
        reader.family = "t5"
        assert reader.precision == "float32"


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_on_a_cpu_only_wide_transformers_take_bfloat16(has_bfloat16, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bfloat16})
    assert wide().precision == ("bfloat16" if has_bfloat16 else "float32")
    others = wide().double(), tiny.bert(), tiny.student(), tiny.classic("drqa"), tiny.classic("qanet")
    assert {reader.precision for reader in others} == {"float32"}


def test_float16_training_keeps_gradients_that_are_too_small_for_it():
    class Faint(tiny.FavouriteWordReader):
        def forward(self, batch, soft=None):
            liking = (self.embed(batch.passage) @ torch.ones(1, 1))[
                ..., 0
            ].float() * 1e-8  # its least is 6e-8
            return liking, liking

    reader = Faint({"Quill": 0.0, "tower": 0.0})
    reader.precision = "float16"
    trained = lab.train(reader, [tiny.marked("tower [Quill]")], validation=[]).reader
    assert trained.embed.weight[1] > 0 > trained.embed.weight[2]


ONEDNN = """
import torch, tiny
reader = tiny.student()
reader.predict(tiny.SAMPLE[:1])
for width in [*range(1, 60), 1]:
    print("WIDTH", width, flush=True)
    torch.nn.functional.conv2d(torch.ones(2, 8, 4, 4 + width), torch.ones(8, 8, 4, 4))
"""


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
def test_onednn_forgets_old_shapes_without_being_told():
    env = {key: value for key, value in os.environ.items() if "CACHE_CAPACITY" not in key}
    env |= {"ONEDNN_VERBOSE": "profile_create", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", ONEDNN], env=env, capture_output=True, text=True, check=True)
    again = done.stdout.rpartition("WIDTH 1\n")[2]
    assert "cache_miss,cpu,convolution" in again


@pytest.mark.parametrize(("usable", "expected"), [(True, "mps"), (False, "cpu")])
def test_a_mac_gives_its_gpu_to_the_readers_that_work_there(usable, expected, monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "works", lambda device: usable or device != "mps")
    kinds = {"bert": tiny.bert(), "vetoed": tiny.vetoed(tiny.bert()), "drqa": tiny.classic("drqa")}
    chosen = []
    monkeypatch.setattr(readers.Reader, "to", lambda reader, device: chosen.append(device.type) or reader)
    for name, reader in kinds.items():
        reader.save(tmp_path / name)
        lab.load_reader(tmp_path / name)
    assert chosen == [expected, expected, "cpu"]


def test_a_macs_shortage_of_memory_gives_smaller_passes():
    def allocate(_, inputs):
        if inputs[0].passage.numel() > 800:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 8.1 GB, max allowed: 9.07 GB).")

    reader = tiny.student()
    expected = [p.text for p in reader.predict(SAMPLE[:20])]
    reader.register_forward_pre_hook(allocate)
    with pytest.warns(UserWarning, match="Memory ran out"):
        assert [p.text for p in reader.predict(SAMPLE[:20])] == expected


@pytest.mark.parametrize("name", ["student", "bert", "vetoed bert", "drqa", "documentqa-contextual"])
def test_a_loaded_reader_lets_go_of_its_folder(name, tmp_path):
    """Windows cannot replace a file that is mapped into memory."""
    tiny.READERS[name]().save(tmp_path / "reader")
    reader = lab.load_reader(tmp_path / "reader", device="cpu")
    mapped = getattr(psutil.Process(), "memory_maps", list)()  # a Mac does not list them
    assert not [region.path for region in mapped if str(tmp_path) in region.path]
    reader.save(tmp_path / "reader", overwrite=True)
    assert lab.load_reader(tmp_path / "reader").fingerprint() == reader.fingerprint()


def test_tied_weights_are_saved_and_stay_tied(tmp_path):
    class Tied(tiny.StudentReader):
        def __init__(self, words, width=24):
            super().__init__(words, width)
            self.again = self.head

    Tied(tiny.WORDS).save(tmp_path / "reader")
    reader = lab.load_reader(tmp_path / "reader")
    assert reader.again.weight is reader.head.weight


BARE_HOST = """
import runpy, socket, sys

missing = "badwords datasets hypothesis IPython ipywidgets nltk openpyxl platformdirs pooch pydantic spacy"
sys.modules.update(dict.fromkeys(missing.split()))
socket.socket.connect = socket.getaddrinfo = None
import stand_in_gpu

with stand_in_gpu.stand_in_gpu("T4"):
    runpy.run_module("check_gpu", run_name="__main__")
"""


def test_the_gpu_check_runs_on_a_bare_host(tmp_path):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-c", BARE_HOST, "--toy", "--record", tmp_path / "gpu.json"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr
    record = storage.read_record(tmp_path / "gpu.json", "result")
    assert record["checks_passed"] and "The paper's whole run would take" in done.stdout
    assert [record["summary"][part]["example_steps"] for part in ("attack", "training")] == [4 * 2, 2 * 12]
