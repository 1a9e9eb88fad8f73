"""Finds a card's weights on disk, or downloads them once."""

import hashlib
import logging
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import httpx

from kcnrc.errors import Unavailable
from kcnrc.vision.cards import WeightsCard

log = logging.getLogger(__name__)
_TIMEOUT_S = 60.0
_PROGRESS_EVERY_S = 1.0


def find(card: WeightsCard, folders: Sequence[Path]) -> Path | None:
    """The file with the card's checksum. Damaged copies alone are an error, never a reason to fall back."""
    copies = [folder / card.file for folder in folders if (folder / card.file).is_file()]
    for path in copies:
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == card.sha256:
                return path
    if copies:
        detail = f"{card.file} is damaged (wrong checksum); replace it, or run `kcnrc models pull`."
        raise Unavailable("weights_damaged", detail)
    return None


def download(card: WeightsCard, folders: Sequence[Path]) -> Path:
    """Fetches into the first folder that can be written to, trying each of the card's addresses."""
    folder = next((folder for folder in folders if _writable(folder)), folders[-1])
    failures = []
    for url in card.urls:
        try:
            return _fetch(url, card, folder)
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
            failures.append(f"{url}: {str(error).partition(chr(10))[0] or type(error).__name__}")
    causes = "; ".join(failures) or "its card names no address"
    detail = f"{card.file} could not be downloaded ({causes}). Put it in the models folder."
    raise Unavailable("weights_missing", detail)


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    # Root may write anywhere, but a folder without write bits is meant to stay as it is.
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & 0o222)


def _fetch(url: str, card: WeightsCard, folder: Path) -> Path:
    with (
        httpx.stream("GET", url, timeout=_TIMEOUT_S, follow_redirects=True) as response,
        tempfile.TemporaryDirectory(dir=folder) as scratch,
    ):
        if response.status_code != httpx.codes.OK:
            raise ValueError(f"HTTP {response.status_code}")
        partial, digest, reported = Path(scratch) / card.file, hashlib.sha256(), 0.0
        total = response.headers.get("content-length", "?")
        with partial.open("wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                digest.update(chunk)
                if time.monotonic() - reported > _PROGRESS_EVERY_S:
                    log.info("Downloading %s: %d of %s bytes", card.file, file.tell(), total)
                    reported = time.monotonic()
            file.flush()
            os.fsync(file.fileno())
        if digest.hexdigest() != card.sha256:
            raise ValueError("wrong checksum")
        return partial.replace(folder / card.file)
