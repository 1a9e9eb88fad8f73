"""Who is to be enrolled, with which photos and fields, and who is to lose access."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kcnrc.errors import InvalidInput
from kcnrc.plumbing.folders import is_hidden, is_photo

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
MAY_KEEP_ACCESS = "may_keep_access"  # The reason for a refusal that may leave a leaver able to get in.


@dataclass(frozen=True)
class Refusal:
    person_id: str
    photo: str
    line: int | None
    reason: str
    detail: str


@dataclass
class Entry:
    person_id: str
    photos: dict[Path, int | None] = field(default_factory=dict)  # Each with its line in the CSV.
    fields: dict[str, Any] = field(default_factory=dict)
    line: int | None = None  # Their first in the CSV.
    implied: dict[str, Any] = field(default_factory=dict)  # What only a sync takes from their rows.


@dataclass
class AccessLimits:
    """The least access that any of a person's rows gives them. It holds even if those rows are refused."""

    line: int
    fields: dict[str, Any] = field(default_factory=dict)
    spellings: set[str] = field(default_factory=set)  # Of the id: it may be stored with stray spaces, or without.


@dataclass(frozen=True)
class OpenEnd:
    """The last row of a file that has no line end after it, and so may have been cut."""

    line: int
    person_id: str
    field: str  # The one that its last cell sets.
    is_broken: bool  # It lacks cells, or cannot be read.
    is_short: bool  # Its last cell is a date or consent, and shorter than all the others.


@dataclass
class Roster:
    entries: dict[str, Entry] = field(default_factory=dict)
    limits: dict[str, AccessLimits] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    open_end: OpenEnd | None = None

    def entry(self, person_id: str, line: int | None = None) -> Entry:
        return self.entries.setdefault(person_id, Entry(person_id, line=line))

    def refuse(self, person_id: str, photo: Path | str, line: int | None, reason: str, detail: str) -> None:
        self.refusals.append(Refusal(person_id, str(photo), line, reason, detail))


def read_folder(folder: Path) -> Roster:
    """Reads a folder of `<person>/<photo>`, `<person>.jpg` or both."""
    roster = Roster()
    for item in sorted(folder.iterdir()):
        person_id = item.name if item.is_dir() else item.stem
        for path in sorted(item.rglob("*")) if item.is_dir() else [item]:
            parts = path.relative_to(folder).parts
            if path.is_dir() or any(is_hidden(part) or part.lower() in _SYSTEM_FILES for part in parts):
                continue
            if len(parts) > 2:  # Probably <department>/<person>/<photo>, which must not become one person.
                roster.refuse(person_id, path, None, "too_deep", "Photos go in <person>/<photo>.")
            elif is_photo(path):
                roster.entry(person_id).photos[path] = None
            else:
                roster.refuse(person_id, path, None, "not_a_photo", "Its ending is no image format's.")
    if not roster.entries:
        raise InvalidInput("bad_folder", f"{folder} holds no photos as <person>/<photo> or <person>.jpg.")
    return roster
