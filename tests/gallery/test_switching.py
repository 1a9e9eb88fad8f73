import shutil

import pytest

from devtools.server import Server, wait_until
from kcnrc.vision.cards import BUILT_IN
from tests.helpers import assert_problem


def test_classic_becomes_sface_with_no_enrolment_and_no_gap(sface_server, new_gallery, webcam):
    api, names = new_gallery(sface_server, features="classic"), list(webcam)[:8]
    for name in names:
        api.enroll(name, *webcam[name][:4])
    assert api.patch(f"/v1/galleries/{api.gallery}", json={"features": "sface"}).json()["next_features"] == "sface"
    api.enroll("late", webcam["0015"][0])

    def switched():
        answer = api.identify(webcam["0001"][0])
        assert answer["person"]["id"] == "0001"
        return answer["model"]["features"] == "sface"

    wait_until(switched)
    assert [api.who(webcam[name][4]) for name in [*names, "0015", "0014"]] == [*names, "late", "unknown"]


def test_a_gallery_without_crops_refuses_the_change(server, new_gallery, orl):
    api = new_gallery(server, store_crops=False)
    face = api.enroll("a", orl[0][0])["faces"][0]["id"]
    assert_problem(api.get(f"/v1/people/a/faces/{face}/image"), 404, "crop_not_found")
    assert_problem(api.patch(f"/v1/galleries/{api.gallery}", json={"features": "pixels"}), 409, "no_crops")
    assert api.who(orl[0][0]) == "a"


@pytest.mark.slow
def test_a_model_card_adds_features_and_an_edited_one_embeds_again(tmp_path, weights, orl):
    models = shutil.copytree(weights, tmp_path / "models", copy_function=shutil.copyfile)
    models.chmod(0o755)
    card = (BUILT_IN / "sface.toml").read_text().partition("check")[0]
    (models / "mine.toml").write_text(card)
    (models / "broken.toml").write_text(card.replace("std = 1", ""))
    with Server(tmp_path) as server:
        api, path = server.api, "/v1/galleries/default"
        assert_problem(api.patch(path, json={"features": "broken"}), 422, "bad_model_card", "std")
        api.patch(path, json={"features": "mine"})
        api.enroll("a", orl[0][0])
        assert api.identify(orl[0][1])["reason"] == "no_threshold"
        api.patch(path, json={"threshold": 0.5})
        before = api.model()["pipeline"]
        (models / "mine.toml").write_text(card.replace('"rgb"', '"bgr"'))
        server.restart()
        wait_until(lambda: api.get("/readyz").is_success)
        assert api.model()["pipeline"] != before
        assert api.identify(orl[0][1])["reason"] == "no_threshold"
        api.patch(path, json={"threshold": 0.5})
        assert (api.who(orl[0][1]), api.who(orl[1][0])) == ("a", "unknown")


@pytest.mark.slow
def test_a_wrong_model_card_is_refused_with_the_figures(tmp_path, weights, orl):
    models = shutil.copytree(weights, tmp_path / "models", copy_function=shutil.copyfile)
    models.chmod(0o755)
    card = (BUILT_IN / "sface.toml").read_text().partition("check")[0].replace('"rgb"', '"bgr"')
    wrong = card.replace("mean = 0", "mean = 127.5").replace("std = 1", "std = 127.5")
    (models / "mine.toml").write_text(card)
    (models / "wrong.toml").write_text(wrong)
    with Server(tmp_path) as server:
        api, path = server.api, "/v1/galleries/default"
        for number, photos in enumerate(orl):
            api.enroll(str(number), photos[0])
        assert_problem(api.patch(path, json={"features": "wrong"}), 409, "features_failed_trial", "of 13 people")
        assert api.patch(path, json={"features": "mine", "threshold": 0.5}).json()["threshold"] is None
        wait_until(lambda: api.get(path).json()["threshold"] == 0.5)
        (models / "mine.toml").write_text(wrong)
        server.restart()
        assert_problem(api.get("/readyz"), 503, naming="of 13 people")
        (models / "mine.toml").write_text(card)
        server.restart()
        assert (api.who(orl[0][1]), api.get(path).json()["switch_error"]) == ("0", None)


def test_a_hand_set_threshold_ends_with_the_scores_that_it_was_set_for(sface_server, new_gallery, orl):
    api = new_gallery(sface_server, threshold=0.4)
    path = f"/v1/galleries/{api.gallery}"
    api.enroll("a", orl[0][0])
    assert api.patch(path, json={"features": "sface", "max_atoms_per_person": 3}).json()["threshold"] == 0.4
    assert api.patch(path, json={"method": "cnrc_klfda"}).json()["threshold"] is None
    api.patch(path, json={"threshold": 0.4})
    api.patch(path, json={"features": "classic"})
    wait_until(lambda: api.model()["features"] == "classic")
    assert api.get(path).json()["threshold"] is None
    assert {api.who(photos[0]) for photos in orl[1:]} == {"unknown"}


def test_pixels_are_cropped_however_they_are_chosen(classic):
    assert classic.patch(f"/v1/galleries/{classic.gallery}", json={"features": "pixels"}).json()["cropped"]


def test_only_a_gallery_that_fell_back_moves_when_the_weights_arrive(tmp_path, weights, orl, new_gallery):
    with Server(tmp_path) as server:
        chosen = new_gallery(server, features="classic")
        for api in (server.api, chosen):
            assert api.enroll("a", orl[0][0])["features"] == "classic"
        shutil.copytree(weights, tmp_path / "models", copy_function=shutil.copyfile)
        wait_until(lambda: server.api.model()["features"] == "sface")
        assert (server.api.who(orl[0][5]), chosen.model()["features"]) == ("a", "classic")


def test_moving_to_a_network_leaves_out_someone_elses_photo(sface_server, new_gallery, orl):
    api = new_gallery(sface_server, features="classic")
    api.enroll("outvoted", orl[2][0], *orl[0][:2], allow_mismatch=True)
    api.enroll("tied", orl[1][0], orl[3][0], allow_mismatch=True)
    api.patch(f"/v1/galleries/{api.gallery}", json={"features": "sface"})
    wait_until(lambda: api.model()["features"] == "sface")
    assert [api.who(photos[0]) for photos in orl[:4]] == ["outvoted", "tied", "unknown", "unknown"]
    assert [face["reason"] for face in api.get("/v1/people/tied").json()["faces"]] == [None, "mismatch"]
    flagged = [one for one in api.get("/v1/events").json()["items"] if one["type"] == "face.flagged"]
    assert [one["detail"]["reason"] for one in flagged] == ["mismatch"] * 2
