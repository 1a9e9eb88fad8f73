"""Placeholders such as `{person_id}` in a lock's URL, headers and body, and how their values are escaped."""

import html
import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import quote

NAMES = ("door", "person_id", "person_name", "event_id")
JSON = "application/json"
Values = Mapping[str, str | None]
Escape = Callable[[str], str]
percent_encoded: Escape = partial(quote, safe="")
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]+)\}")
_DOUBLED = re.compile(r"\{\{\s*\w+\s*\}\}")


def used_in(template: str) -> set[str]:
    """Refuses a misspelt one, which would otherwise be sent as it is."""
    used = set(_PLACEHOLDER.findall(template))
    if used - set(NAMES) or _DOUBLED.search(template):
        raise ValueError(f"may hold only the placeholders {', '.join(f'{{{name}}}' for name in NAMES)}")
    return used


def filled(template: str, values: Values, escape: Escape) -> str:
    """In one pass, so that a value is never read as a placeholder."""
    return _PLACEHOLDER.sub(lambda found: escape(values.get(found[1]) or ""), template)


def with_braces(path: str) -> str:
    """Restores the placeholders in a URL's path, whose braces were percent-encoded when it was checked."""
    return re.sub(r"%7B([A-Za-z_]+)%7D", r"{\1}", path)


def content_type_of(body: str) -> str:
    """For a body that no header describes."""
    start = body.lstrip()
    if start.startswith(("{", "[", '"')) and not _PLACEHOLDER.match(start):
        return JSON
    if start.startswith("<"):
        return "application/xml"
    return "application/x-www-form-urlencoded" if re.match(r"[\w.-]+=", start) else "text/plain; charset=utf-8"


def escape_for(content_type: str) -> Escape:
    kind = content_type.partition(";")[0].strip().lower()
    if kind.endswith("json"):
        return in_json_string
    if kind.endswith("xml"):
        return html.escape
    return str if kind == "text/plain" else percent_encoded


def in_json_string(text: str) -> str:
    return json.dumps(text)[1:-1]
