"""`make photos`: writes the faces that the README's first example uses."""

from pathlib import Path

from devtools.faces import packaged_orl


def write(folder: Path, people: dict[str, list[bytes]]) -> None:
    for name, photos in people.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, photo in enumerate(photos, 1):
            (folder / name / f"{number}.pgm").write_bytes(photo)


if __name__ == "__main__":
    write(Path("photos"), packaged_orl())
    print("Wrote photos/<person>/<number>.pgm, from the ORL set by AT&T Laboratories Cambridge.")
