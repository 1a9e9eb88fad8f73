"""Folders of `<person>/<photo>`."""

from pathlib import Path

from kcnrc.errors import InvalidInput

_SUFFIXES = {f".{name}" for name in "jpg jpeg jfif png webp heic heif avif bmp tif tiff gif pgm ppm".split()}  # noqa: SIM905


def is_hidden(name: str) -> bool:
    return name.startswith(".")


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not is_hidden(path.name) and path.is_file()


def photos_by_person(folder: Path) -> list[tuple[str, Path]]:
    if not folder.is_dir():
        raise InvalidInput("bad_folder", f"{folder} is not a folder.")
    photos = [
        (person.name, photo)
        for person in sorted(folder.iterdir())
        if person.is_dir() and not is_hidden(person.name)
        for photo in sorted(person.iterdir())
        if is_photo(photo)
    ]
    if not photos:
        raise InvalidInput("bad_folder", f"{folder} holds no photos laid out as <person>/<photo>.")
    return photos
