"""Finds what lets two ids, or two groups, look the same and differ."""

import re
import unicodedata

# Characters that show nothing or a blank, although Unicode files them as neither spaces nor format characters.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8\U000e0000-\U000e0fff]"
)
# Arabic to Sinhala, Tibetan and Myanmar, Khmer and Mongolian.
_JOINING_SCRIPT = re.compile("[\u0600-\u0dff\u0f00-\u109f\u1780-\u18af]")
_VARIATION_SELECTOR = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_NON_JOINER, _JOINER, _EMOJI_STYLE = "\u200c", "\u200d", "\ufe0f"
_VIRAMA = 9  # Its combining class.
# Letters whose marks Unicode does not take apart.
_PLAIN_LETTERS = str.maketrans(
    dict(zip("øłđðħŧ\u0131,", "olddhti ", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th", "'": "", "\u2019": ""}
)


def as_seen(text: str) -> str:
    """The text without outer spaces and invisible characters, and with a plain space for each other kind."""
    characters = (
        " " if character.isspace() else "" if _is_invisible(text, place) else character
        for place, character in enumerate(text)
    )
    return "".join(characters).strip()


def check_spelling(text: str) -> str:
    """Refuses text that is not what it looks like. For new ids and groups only: stored ones must stay reachable."""
    for place, character in enumerate(text):
        if _is_invisible(text, place):
            raise ValueError(
                f"must hold nothing invisible and no unusual space, but character {place + 1} is U+{ord(character):04X}"
            )
    if text != text.strip():
        raise ValueError("must not begin or end with a space")
    return text


def _is_invisible(text: str, place: int) -> bool:
    character = text[place]
    if character == " " or not (unicodedata.category(character) in ("Cf", "Zs", "Zl", "Zp") or _BLANK.match(character)):
        return False
    return place == 0 or not _shapes_its_neighbours(text[place - 1], character, text[place + 1 : place + 2] or " ")


def _shapes_its_neighbours(before: str, character: str, after: str) -> bool:
    """Persian and Indic words need joiners, Japanese names need variation selectors, and emoji need both."""
    if _VARIATION_SELECTOR.match(character):
        return unicodedata.category(before) == "So" or unicodedata.name(before, "").startswith("CJK")
    if character == _JOINER and unicodedata.category(after) == "So":
        return before == _EMOJI_STYLE or unicodedata.category(before) in ("So", "Sk")
    inside_word = all(_JOINING_SCRIPT.match(one) and unicodedata.category(one)[0] in "LM" for one in (before, after))
    return character in (_JOINER, _NON_JOINER) and (inside_word or unicodedata.combining(before) == _VIRAMA)


def folded(text: str) -> str:
    """The text as a search compares it: without case, accents, apostrophes and commas."""
    if not text.isascii():  # Only these marks are accents. Those of Indic scripts and of kana tell letters apart.
        text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))
    return text.casefold().translate(_PLAIN_LETTERS)
