name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      MRC_LAB_DATA: ${{ github.workspace }}/runs/public
      OMP_NUM_THREADS: 1
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install --editable ".[course,site,test]"
      - run: python -m spacy download en_core_web_md
      - run: python -m spacy download en_core_web_lg
      - run: python -m nltk.downloader wordnet
      - run: python -m mrc_lab prepare --readers # SQuAD and AddSent, for the tests on public data
      - run: python -m ruff check .
      - run: python -m mypy
      - run: python -m pytest -n 2
      - run: python -m pytest -n 2 --dist loadscope --nbval --nbval-current-env --nbval-sanitize-with notebooks/sanitize.cfg notebooks

  colab:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: make test-colab
