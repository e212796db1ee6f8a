"""`python -m mrc_lab`."""

import sys

from ._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
