"""Files from the network, checked against their hash and kept in the cache."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlparse

from .storage import cache_folder

RETRIES = 2


def download(addresses: Sequence[str], sha256: str, name: str) -> Path:
    """From the first address that gives the right file. The error says what went wrong at each."""
    import pooch

    causes = []
    for address in addresses:
        source = pooch.create(
            cache_folder(), "", registry={name: sha256}, urls={name: address}, retry_if_failed=RETRIES
        )
        try:
            return Path(source.fetch(name))
        except (OSError, ValueError) as error:
            causes.append(f"{urlparse(address).hostname}: {' '.join(str(error).split())}")
    raise OSError("; ".join(causes))
