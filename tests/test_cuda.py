"""These need no download: a few words stand in for WordNet, and spaCy only splits words.

They also run on the CPU, so that a machine without a GPU still checks the tests themselves.
"""

import warnings

import pytest
import tiny
import torch
from tiny import SAMPLE

import mrc_lab as lab
from mrc_lab import language
from mrc_lab.attacks import SoftBatch, paper
from mrc_lab.attacks.soft_text import stacked
from mrc_lab.attacks.vocabulary import RELATIONS, Lexicon
from mrc_lab.readers.classic import annotation

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    def remember(cached, compute):
        monkeypatch.setattr(cached, "memory", {})
        monkeypatch.setattr(cached, "compute", compute)

    remember(language.cached_relations, lambda words: [dict.fromkeys(RELATIONS, ()) for _ in words])
    remember(language.cached_counts, lambda _: [[word for word in tiny.WORDS if word.isalpha()][:200]])
    remember(annotation.annotate_sentences, annotation.run_spacy)
    monkeypatch.setattr(language, "wordnet", None)
    monkeypatch.setattr(annotation, "spacy_model", lambda: pytest.importorskip("spacy").blank("en"))
    monkeypatch.setattr(tiny, "HAS_SPACY_MODEL", True)
    annotation.annotate.cache_clear()
    yield
    annotation.annotate.cache_clear()


@on_each_device
def test_an_attacks_gradient_is_the_cpus(reader, device):
    """The recurrent readers among these need cuDNN's backward pass, which evaluation mode refuses."""

    def gradient(model):
        attack, lexicon = lab.GradientAttack.paper(length=4), Lexicon(model)
        starts = [paper.random_start(attack, lexicon, example, 0) for example in (SAMPLE[0], SAMPLE[7])]
        texts, alphas = zip(*starts, strict=True)
        w = stacked([alpha.requires_grad_().softmax(-1) for alpha in alphas], 4).to(model.device)
        with model.evaluating():
            terms = paper.loss_terms(model, SoftBatch(texts), w, attack).terms
        return torch.autograd.grad(terms["answer"].sum(), alphas[0])[0].flatten().double()

    expected = gradient(reader.double())
    assert torch.cosine_similarity(gradient(reader.to(device, torch.float32)), expected, 0, 1e-30) > 0.99


@on_each_device
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", ["bert", "drqa", "documentqa"])
def test_a_whole_small_harden(name, precision, device, tmp_path):
    reader = tiny.READERS[name]().to(device)
    reader.precision = precision
    attack, sizes = (
        lab.GradientAttack(tries=1, max_steps=3),
        {"attacked": 4, "clean": 2, "validation_size": 2},
    )
    run = lab.harden(reader, SAMPLE[:30], attack=attack, out=tmp_path / "run", **sizes)
    assert run.reader.device.type == device and run.adversarial
    saved = lab.load_reader(tmp_path / "run", device="cpu")
    assert saved.fingerprint() == run.reader.fingerprint() != reader.fingerprint()


@needs_gpu
def test_a_larger_batch_waits_for_the_gpu_no_more_often():
    reader = tiny.bert().cuda()

    def waits(count):
        twins = [
            lab.Example(i, SAMPLE[0].question, SAMPLE[0].context, SAMPLE[0].answers) for i in range(count)
        ]
        torch.cuda.set_sync_debug_mode("warn")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            list(lab.GradientAttack.paper(max_steps=3, threshold=None).steps(reader, twins))
        torch.cuda.set_sync_debug_mode("default")
        return len(caught)

    few = waits(2)
    assert 0 < waits(32) < few + 30
