"""The words in which HR systems say whether someone still belongs."""

import re
import unicodedata

from kcnrc.schemas.spelling import as_seen

_PRESENT = "active|employed|current|enabled"
_GONE = (
    "inactive|not active|terminated|left|leaver|resigned|retired|dismissed|separated|former|deceased|offboarded|"
    "suspended|disabled|deactivated|blocked|revoked|expired"
)
STATUS_COLUMNS = ("active", "status", "inactive")


def says_gone(text: str) -> bool:
    return _is(_GONE, text)


def has_access(kind: str, text: str) -> bool:
    """Reads a cell of one of the STATUS_COLUMNS."""
    if _is(f"{_PRESENT}|{_GONE}", text):
        return _is(_PRESENT, text)
    # Under "Status", T may stand for terminated, and 1 for anything.
    yes, no = ("yes|true", "no|false") if kind == "status" else ("yes|true|y|t|on|1", "no|false|n|f|off|0")
    if _is(f"{yes}|{no}", text):
        return _is(yes, text) != (kind == "inactive")
    raise ValueError(f"{text!r} is not a known status; write active or inactive")


def _is(words: str, text: str) -> bool:
    tidy = unicodedata.normalize("NFKC", text if text.isascii() else as_seen(text)).casefold().rstrip(".")
    return bool(re.fullmatch(words, " ".join(tidy.split())))
