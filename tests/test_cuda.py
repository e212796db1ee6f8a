"""Every reader on a GPU: a real one where there is one, and everywhere a stand-in that keeps CUDA's rules.

These need no download, spaCy, NLTK or conftest.py. tests/check_gpu.py runs them on a bare host.
"""

import bare_host
import pytest
import tiny
import torch
from stand_in_gpu import stand_in_gpu
from tiny import SAMPLE

import mrc_lab as lab
from mrc_lab.analysis import outcomes
from mrc_lab.liu2020 import Lexicon, SoftBatch, loss_terms, random_start
from mrc_lab.liu2020.soft_tokens import stacked
from mrc_lab.training import fit

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
SEARCH = lab.GradientAttack(tries=1, max_steps=3, length=4)


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, tmp_path):
    monkeypatch.setenv("MRC_LAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tiny, "HAS_SPACY_MODEL", True)
    with bare_host.without_language_data([word for word in tiny.WORDS if word.isalpha()][:200]):
        yield


@pytest.fixture(params=["stand-in", pytest.param("real", marks=needs_gpu)])
def gpu(request):
    if request.param == "real":
        yield
    else:
        with stand_in_gpu("H100") as seen:
            yield
        assert not seen["cuDNN attention"] and not seen["float16 recurrence"]


def on_gpu(name, precision="float32"):
    if precision == "bfloat16" and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this GPU has no bfloat16")
    reader = (tiny.READERS | tiny.OTHER_FAMILIES)[name]().cuda()
    reader.precision = precision
    return reader


def beliefs_and_gradient(reader):
    attack, lexicon = lab.GradientAttack.paper(length=4), Lexicon(reader)
    starts = [random_start(attack, lexicon, example, 0) for example in (SAMPLE[0], SAMPLE[7])]
    texts, alphas = zip(*starts, strict=True)
    w = stacked([alpha.requires_grad_().softmax(-1) for alpha in alphas], 4).to(reader.device)
    with reader.evaluating():
        reading = loss_terms(reader, SoftBatch(texts), w, attack)
    [gradient] = torch.autograd.grad(reading.terms["answer"].sum(), alphas[0])
    return torch.stack(reading.spans).exp().detach().cpu().double(), gradient.flatten().double()


@pytest.mark.parametrize("name", tiny.READERS | tiny.OTHER_FAMILIES)
def test_beliefs_and_an_attacks_gradient_are_the_cpus(name, gpu):
    """The recurrent readers among these need cuDNN's backward pass, which evaluation mode refuses."""
    beliefs, gradient = beliefs_and_gradient((tiny.READERS | tiny.OTHER_FAMILIES)[name]().cpu())
    found, found_gradient = beliefs_and_gradient(on_gpu(name))
    assert (found - beliefs).abs().sum(-1).max() < 0.02
    assert torch.cosine_similarity(found_gradient, gradient, 0, 1e-30) > 0.99


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", ["bert", "vetoed bert", "deberta", "drqa", "documentqa", "qanet"])
def test_half_precision_is_near_float32(name, precision, gpu):
    beliefs, gradient = beliefs_and_gradient(on_gpu(name))
    found, found_gradient = beliefs_and_gradient(on_gpu(name, precision))
    assert 0 < (found - beliefs).abs().sum(-1).max() < 0.3
    assert torch.cosine_similarity(found_gradient, gradient, 0, 1e-30) > 0.9


class Killed(Exception):
    pass


def kill(_):
    raise Killed


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        *((name, "float32") for name in tiny.READERS),
        *((name, half) for name in ("bert", "drqa") for half in ("bfloat16", "float16")),
    ],
)
def test_training_is_resumed_saved_and_opened_on_the_cpu(name, precision, gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "SAVE_EVERY", 0)
    reader, plan = on_gpu(name, precision), {"validation": SAMPLE[6:8], "epochs": 1, "batch_size": 2}
    unbroken = lab.train(reader, SAMPLE[:6], **plan)
    with pytest.raises(Killed):
        lab.train(reader, SAMPLE[:6], out=tmp_path / "run", callback=kill, **plan)
    assert torch.load(tmp_path / "run" / "unfinished" / "training.pt")["progress"]["step"] == 2
    run = lab.train(reader, SAMPLE[:6], out=tmp_path / "run", **plan)
    assert run.reader.device.type == "cuda"
    assert run.history[-1]["loss"] == pytest.approx(unbroken.history[-1]["loss"], rel=0.01)
    saved = lab.load_reader(tmp_path / "run", device="cpu")
    assert saved.fingerprint() == run.reader.fingerprint() != reader.fingerprint()


@pytest.mark.parametrize(
    ("name", "precision", "recipe"),
    [
        ("bert", "float16", lab.Recipe),
        ("bert", "bfloat16", lab.Recipe.plain),
        ("bert", "float32", lab.Recipe.paper),
        ("drqa", "float32", lab.Recipe),
        ("documentqa", "float32", lab.Recipe.plain),
    ],
)
def test_a_whole_small_harden(name, precision, recipe, gpu, tmp_path):
    reader = on_gpu(name, precision)
    sizes = {
        "iterations": 1,
        "epochs": 1,
        "attacked": 4,
        "clean": 2,
        "counterparts": 0,  # they need spaCy
        "validation_size": 2,
        "keep_failed": True,
    }
    run = lab.harden(reader, SAMPLE[:30], attack=SEARCH, recipe=recipe(**sizes), out=tmp_path / "run")
    assert run.reader.device.type == "cuda" and run.adversarial
    saved = lab.load_reader(tmp_path / "run")
    assert saved.device.type == "cuda"
    assert saved.fingerprint() == run.reader.fingerprint() != reader.fingerprint()


@pytest.mark.parametrize(
    "method",
    [
        SEARCH,
        lab.GradientAttack.paper(max_steps=3, sampling="nearest"),
        lab.GradientAttack.teaching(lambda_q=-10.0, optimizer="adam", tries=1, max_steps=3),
        {"name": "gcg", "tries": 1, "max_steps": 4},
        lab.AddAny(queries=5),
    ],
    ids=["tuned", "paper", "teaching", "gcg", "addany"],
)
def test_an_attack_and_its_analysis(method, gpu):
    reader = on_gpu("bert")
    results = lab.attack(reader, SAMPLE[:3], method, trace=True)
    on_cpu = tiny.bert().predict([result.example for result in results])
    assert [result.prediction.text for result in results] == [prediction.text for prediction in on_cpu]
    assert len(outcomes({("bert", "it"): results}, reader)) == sum(bool(r.text) for r in results) > 0


def test_the_papers_attack_waits_no_more_often_for_a_larger_batch():
    def waits(count, steps):
        twins = [
            lab.Example(i, SAMPLE[0].question, SAMPLE[0].context, SAMPLE[0].answers) for i in range(count)
        ]
        with stand_in_gpu() as seen:
            list(lab.GradientAttack.paper(max_steps=steps, threshold=None).steps(tiny.bert().cuda(), twins))
        return seen["waits"]

    # One is ours, to see which examples are done, and transformers looks once at the mask.
    assert 3 <= waits(8, 5) - waits(8, 2) == waits(2, 5) - waits(2, 2) <= 6
