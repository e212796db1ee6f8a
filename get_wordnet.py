"""Make WordNet available to this Python: from NLTK (10 MB), or else from conda-forge (500 MB).

Usage: python get_wordnet.py [path of micromamba, mamba or conda]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from mrc_lab._runtime.storage import atomic
from mrc_lab.language import wordnet


def copy_from_conda_forge(conda: str) -> None:
    # The package unpacks to 3.5 GB of hard links, which NLTK refuses, so only a copy of WordNet is kept.
    os.umask(0o022)  # NLTK also refuses files that others can write to, as the package's own are
    with tempfile.TemporaryDirectory(dir=sys.prefix) as scratch:
        prefix = Path(scratch, "env")
        create = [conda, "create", "--yes", "--quiet", "--no-deps", "--prefix", str(prefix)]
        subprocess.run([*create, "--channel", "conda-forge", "nltk_data"], check=True)
        with atomic(Path(sys.prefix, "nltk_data", "corpora", "wordnet")) as target:
            shutil.copytree(next(prefix.rglob("corpora/wordnet")), target, copy_function=shutil.copyfile)


if __name__ == "__main__":
    try:
        wordnet()
    except OSError as error:
        if not any(sys.argv[1:]):
            sys.exit(str(error))
        print("NLTK's download is out of reach: taking WordNet from conda-forge.")
        copy_from_conda_forge(sys.argv[1])
        wordnet()
