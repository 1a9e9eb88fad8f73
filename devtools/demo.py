"""`make demo`: a scratch service, ten people enrolled, and its answers to them and to strangers."""

import os
import tempfile
from collections import Counter
from pathlib import Path

from devtools.faces import packaged_orl
from devtools.server import Server

ENROLLED_PEOPLE, ENROLLED_PHOTOS = 10, 7


def main() -> None:
    people = packaged_orl()
    enrolled = list(people)[:ENROLLED_PEOPLE]
    models_dir = os.environ.get("KCNRC_MODELS_DIR", "models")
    offline = os.environ.get("KCNRC_OFFLINE", "false")
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), models_dir=models_dir, offline=offline) as server,
    ):
        for name in enrolled:
            server.api.enroll(name, *people[name][:ENROLLED_PHOTOS])
        model = server.api.model()
        print("Faces: the ORL set, by AT&T Laboratories Cambridge.")
        print(
            "Enrolled {people} people, {faces} faces; features {features}; threshold {threshold:.2f}.\n".format(**model)
        )
        print(f"{'photo':8}{'who':10}{'decision':13}{'as':6}score")
        tally: Counter[tuple[str, str]] = Counter()
        for name, photos in people.items():
            kind = "genuine" if name in enrolled else "stranger"
            for number, photo in enumerate(photos[ENROLLED_PHOTOS:], ENROLLED_PHOTOS + 1):
                answer = server.api.identify(photo)
                named = answer["person"]["id"] if answer["person"] else ""
                tally[kind, "matched" if named == name else "matched someone else" if named else "refused"] += 1
                print(f"{f'{name}/{number}':8}{kind:10}{answer['decision']:13}{named:6}{answer['score'] or 0:.2f}")
        print()
        for (kind, outcome), count in sorted(tally.items()):
            print(f"{kind} attempts {outcome}: {count}")


if __name__ == "__main__":
    main()
