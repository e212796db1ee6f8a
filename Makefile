# Each target makes the environment in .venv first. README.md has the same steps as plain commands.
ENV := $(CURDIR)/.venv
PYTHON := $(ENV)/bin/python
READY := .venv/.ready
# Not from the environment: GitHub's runners set CONDA to a folder. `make CONDA=PATH` chooses another.
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

export PATH := $(ENV)/bin:$(PATH)

.PHONY: demo test test-colab lab site setup

demo: setup
	"$(PYTHON)" -m mrc_lab.demo

# Two workers with one thread each are quicker than one with two. The notebooks, which run on a stand-in GPU,
# share a queue with the tests and go first, so that neither worker is left waiting.
test test-colab: export OMP_NUM_THREADS = 1
test: setup
	"$(PYTHON)" -m ruff check .
	"$(PYTHON)" -m ruff format --check .
	"$(PYTHON)" -m mypy
	PYTHONSTARTUP="$(CURDIR)/tests/notebook_startup.py" "$(PYTHON)" -m pytest -n 2 --dist loadscope --no-loadscope-reorder \
		--nbval --nbval-current-env --nbval-sanitize-with notebooks/sanitize.cfg notebooks tests

# A quick part of the tests, in a second environment that has Colab's versions (5 GB on Linux).
# It has no spaCy model, so the tests that need one are left out.
# sqlite3 is loaded first because conda's needs a newer C++ library than PyPI's torch would bring in.
test-colab: setup
	"$(PYTHON)" -m uv venv --quiet --allow-existing --python "$(PYTHON)" .venv/colab
	"$(PYTHON)" -m uv pip install --quiet --python .venv/colab --requirements tests/colab.txt --editable . anywidget plotly hypothesis pytest-xdist
	NLTK_DATA="$(ENV)/nltk_data" .venv/colab/bin/python -m pytest -n 2 -p sqlite3 -k "not (with_rules or token_limit)" \
		tests/test_cuda.py tests/test_widgets.py tests/test_traces.py tests/test_data.py tests/test_analysis.py tests/test_metrics.py

# From the top folder, so that the notebooks' links reach the manual.
lab: setup
	"$(PYTHON)" -m jupyter lab --notebook-dir=. notebooks/00_tour.ipynb

# Open _site/html/index.html. No notebook is run, and a broken link fails the build.
site: setup
	"$(PYTHON)" -m sphinx --quiet --fail-on-warning --fresh-env --conf-dir docs/site --doctree-dir _site/doctrees . _site/html

setup: $(READY)

$(READY): environment.yml pyproject.toml | .venv/bin/python
	"$(PYTHON)" -m pip install --quiet --editable ".[course,site,test]"
	for model in en_core_web_md en_core_web_lg; do \
		"$(PYTHON)" -m pip show --quiet $$model || "$(PYTHON)" -m spacy download $$model \
		|| echo "No $$model: only the rule-made attacks and the classic readers need spaCy's models."; done
	"$(PYTHON)" get_wordnet.py "$(CONDA)"
	touch $@

.venv/bin/python:
ifneq ($(CONDA),)
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env create --quiet --prefix "$(ENV)" --file environment.yml
else
	python3 -m venv .venv
endif
