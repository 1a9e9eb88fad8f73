"""What each column of a roster means, and the words in its status columns."""

import re
import unicodedata
from collections.abc import Collection

from kcnrc.errors import InvalidInput
from kcnrc.schemas.consent import is_refusal
from kcnrc.schemas.spelling import as_seen

# Headings count without their case, spaces and punctuation.
_HEADINGS = {
    "person_id": "personid id employeeid employeenumber employeeno staffid staffnumber badgeid badgenumber",
    "photo": "photo photos image picture photofile photopath imagefile imagepath file filename",
    "name": "name fullname displayname employeename",
    "valid_from": "validfrom startdate start from firstday",
    "valid_until": "validuntil until expires expireson expiresat expiry expirydate expiration expirationdate",
    "last_day": (
        "lastday lastworkingday lastdayworked lastdayofwork enddate end validto validthrough terminationdate "
        "termination termdate leavedate leavingdate dateofleaving dateleft exitdate departuredate separationdate "
        "contractend contractenddate employmentenddate"
    ),
    "retain_until": "retainuntil",
    "groups": "groups",
    "active": "active isactive",
    "status": "status employmentstatus employeestatus staffstatus workerstatus accountstatus badgestatus enabled",
    "inactive": "inactive isinactive terminated isterminated suspended issuspended leaver isleaver",
    "consent": "consent consented consentgiven consentstatus biometricconsent biometricsconsent faceconsent",
}
_PRESENT = "active|employed|current|enabled"
_GONE = (
    "inactive|not active|terminated|left|leaver|resigned|retired|dismissed|separated|former|deceased|offboarded|"
    "suspended|disabled|deactivated|blocked|revoked|expired"
)
STATUS_COLUMNS = ("active", "status", "inactive")
END_COLUMNS = ("valid_until", "last_day")
DATE_COLUMNS = ("valid_from", *END_COLUMNS, "retain_until")
_ALL_COUNT = ("valid_from", *END_COLUMNS, *STATUS_COLUMNS)  # Of other kinds, the earliest in _HEADINGS wins.
# Searched for in a heading's words, in lower case with a space between them.
_LIKE_STATUS_OR_END = re.compile(
    r"(?<!marital )status|activ(e|at)|(en|dis)abled|terminat|expir|leav(e|ing)|suspen[ds]|resign|retire|dismiss|"
    r"separat|offboard|depart(ure|ed|ing)|revo[kc]|locked|employed|cancel|deleted|archived|until|"
    r"last ?(day|date|work|shift)|final ?(day|date)|(contract|employment|access)end|end(date|dt|time)|"
    r"\b(end(s|ed|ing)?|exp|term(ed)?|exit(ed)?|left|till?|thru|through|valid(ity)?|finish(es|ed)?|stop|quit|ceased?)\b|"
    r"^(to|to date|date to|effective to|access to|access|has access|current|is current)$|"
    r"\bopt(s|ed)? ?out|withdr[ae]w|refus|declin|"
    r"aktiv|austritt|ablauf|gültig|ende\b|\b(bis|fin|sortie|statut|actif|activo|baja|einddatum)\b"
)
_LIKE_CONSENT = re.compile(r"consent|opt(s|ed)?in|agree|biometric|einwillig|zustimm")


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def kinds_of(headings: list[str], metadata_columns: Collection[str] = ()) -> dict[int, str]:
    """The kind of each column that is not metadata, by its place."""
    passed_over = set(map(plain, metadata_columns))
    kinds: dict[int, str] = {}
    places = {plain(heading): place for place, heading in enumerate(headings) if plain(heading) not in passed_over}
    for kind, aliases in _HEADINGS.items():
        found = [places[alias] for alias in aliases.split() if alias in places]
        kinds |= dict.fromkeys(found if kind in _ALL_COUNT else found[:1], kind)
    return kinds


def header_score(cells: list[str]) -> int:
    """How many of a row's cells are headings that matter, or 0 if it is no header."""
    kinds = kinds_of(cells)
    score = sum(place in kinds or _looks_like_status_or_end(cell) for place, cell in enumerate(cells))
    return score if "person_id" in kinds.values() and score > 1 else 0


def check_is_metadata(source: str, heading: str, cells: list[str]) -> None:
    """Stops at an unknown column that may name leavers or refusals, as keeping it as metadata would admit them."""
    has_refusals = _LIKE_CONSENT.search(plain(heading)) and any(map(is_refusal, cells))
    if has_refusals or _looks_like_status_or_end(heading) or any(_is(_GONE, cell) for cell in cells):
        name = f"the column {heading!r}" if heading else "a column without a heading"
        raise InvalidInput(
            "unclear_column",
            f"{source}: {name} looks like a status, an end date or consent, so nothing was imported. If it is, name it "
            f"`status`, `active`, `last_day`, `valid_until` or `consent`. If not, add --metadata-column {heading!r}.",
        )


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


def _looks_like_status_or_end(heading: str) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())
    return bool(_LIKE_STATUS_OR_END.search(" ".join(words)))
