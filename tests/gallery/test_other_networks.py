"""`buffalo_s`, and the same weights under a card of one's own."""

import shutil

import pytest

from devtools.damage import FORESEEN, damaged
from devtools.faces import lfw_portraits
from devtools.server import Server
from kcnrc.vision import weights as weight_files
from kcnrc.vision.cards import BUILT_IN
from tests.helpers import assert_problem


def test_buffalo_s_works_from_a_file_in_the_folder(sface_server, new_gallery, webcam):
    api = new_gallery(sface_server, features="buffalo_s")
    api.enroll("a", webcam["0001"][0])
    assert_problem(api.send_faces("/v1/enroll", webcam["0002"][:1], person_id="a"), 409, "mismatch")
    assert [api.who(webcam[name][1]) for name in ("0001", "0002")] == ["a", "unknown"]
    assert api.model()["threshold_basis"]["source"] == "shipped"


def test_its_weights_are_downloaded_only_once_their_terms_are_accepted(tmp_path, weights, kcnrc, monkeypatch):
    (models := tmp_path / "models").mkdir()
    shutil.copy(next(weights.glob("*yunet*.onnx")), models)
    monkeypatch.setattr(weight_files, "download", lambda card, _: shutil.copy(weights / card.file, models))
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    refused = kcnrc("models", "pull", "buffalo_s", offline=False, exit_code=2)
    assert ("non-commercial" in refused.stdout, "--accept-terms" in refused.stderr) == (True, True)
    assert not (models / "w600k_mbf.onnx").exists()
    assert "non-commercial" in kcnrc("models", "pull", "buffalo_s", "--accept-terms", offline=False).stdout
    assert (models / "w600k_mbf.onnx").exists()


@pytest.mark.slow
def test_another_card_refuses_other_peoples_photos_and_damaged_ones(tmp_path, weights, face_sets, orl, new_gallery):
    models = shutil.copytree(weights, tmp_path / "models", copy_function=shutil.copyfile)
    models.chmod(0o755)
    shutil.copy(BUILT_IN / "buffalo_s.toml", models / "mine.toml")
    with Server(tmp_path) as server:
        mine, shipped = (new_gallery(server, features=name) for name in ("mine", "sface"))

        def is_accepted(api, photo, person_id):
            return api.send_faces("/v1/enroll", [photo], person_id=person_id, dry_run=True).is_success

        wrong, true = [], []
        for number, photos in enumerate(orl):
            mine.enroll(str(number), photos[0])
            wrong += [is_accepted(mine, other[1], str(number)) for other in orl if other is not photos]
            true.append(is_accepted(mine, photos[1], str(number)))
        assert sum(wrong) <= 0.03 * len(wrong)
        assert sum(true) >= 0.9 * len(true)
        photo = lfw_portraits(development=False)[0].read_bytes()
        spoilt = [damaged(photo, damage) for damage in list(FORESEEN.values())[::3]]
        assert [is_accepted(mine, one, "new") for one in spoilt] == [is_accepted(shipped, one, "new") for one in spoilt]
