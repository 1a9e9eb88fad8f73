import shutil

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
        assert (api.who(orl[0][1]), api.who(orl[1][0])) == ("a", "unknown")
