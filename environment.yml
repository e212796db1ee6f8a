# The same ranges as pyproject.toml; a test checks that.
name: mrc_lab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - accelerate>=1.13,<2
  - datasets>=5.0,<6
  - hypothesis>=6.150,<7
  - ipywidgets>=8.1,<9
  - jinja2>=3.1,<4
  - jupyterlab>=4.6,<5
  - matplotlib-base>=3.10,<4
  - mypy>=1.20,<2
  - nbval>=0.11,<1
  - nltk>=3.10,<4
  - numpy>=2.3,<3
  - pandas>=3.0,<4
  - pooch>=1.9,<2
  - psutil>=7,<8
  - pytest>=9,<10
  - pytest-xdist>=3.8,<4
  - pytorch>=2.13,<3
  - ruff>=0.16,<0.17
  - safetensors>=0.8,<1
  - scikit-learn>=1.8,<2
  - seaborn-base>=0.13,<1
  - spacy>=3.8,<3.9
  - spacy-model-en_core_web_lg
  - spacy-model-en_core_web_md
  - tqdm>=4.67,<5
  - transformers>=5.17,<6
  - pip
  - pip:
      - playwright>=1.58,<2
      - --editable .
