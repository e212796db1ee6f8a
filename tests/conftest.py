import os
from pathlib import Path

import exercises
import pytest
import tiny
from hypothesis import settings

import mrc_lab as lab
from mrc_lab import language

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.pluginmanager.register(exercises)  # for the notebooks, which lie outside this folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("MRC_LAB_NO_SKIPS") and "no CUDA GPU" not in report.longrepr[2]:
        report.outcome, report.longrepr = "failed", f"MRC_LAB_NO_SKIPS is set: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MRC_LAB_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("MRC_LAB_DATA"):
        pytest.skip("MRC_LAB_DATA does not name a folder with the public data")
    return Path(os.environ["MRC_LAB_DATA"])


@pytest.fixture(scope="session")
def distilbert():
    try:
        return lab.load_reader(device="cpu", precision="float32")
    except OSError as error:
        pytest.skip(str(error))


@pytest.fixture(params=tiny.READERS)
def reader(request):
    return tiny.READERS[request.param]()


@pytest.fixture(scope="session")
def trained():
    """A tiny reader that knows the first ten sample questions by heart."""
    return lab.train(tiny.student(), tiny.SAMPLE[:10], validation=[], epochs=60, batch_size=10).reader


@pytest.fixture(scope="session")
def spacy_model():
    try:
        return language.spacy_model()
    except OSError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def kernels_on_the_cpu(monkeypatch):
    """`make test` names the stand-in GPU there, and it is for the notebooks alone."""
    monkeypatch.delenv("PYTHONSTARTUP", raising=False)
