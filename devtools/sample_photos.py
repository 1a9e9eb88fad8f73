"""`make photos`: writes the faces that the README's first example uses."""

from pathlib import Path

from devtools.faces import packaged_orl


def write(folder: Path) -> None:
    for name, photos in packaged_orl().items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, photo in enumerate(photos, 1):
            (folder / name / f"{number}.pgm").write_bytes(photo)


if __name__ == "__main__":
    write(Path("photos"))
    print("Wrote photos/<person>/<number>.pgm, from the ORL set by AT&T Laboratories Cambridge.")
