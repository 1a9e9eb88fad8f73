import numpy as np
import pytest
from PIL import Image, ImageFilter

from devtools.vectors import Population
from tests.helpers import assert_problem, face, opened, saved


def test_verify_has_a_lower_threshold_and_refuses_a_colleague(sface, webcam):
    for name in list(webcam)[:10]:
        sface.enroll(name, webcam[name][0])
    holder = sface.verify("0001", webcam["0001"][1])
    assert holder["person"]["id"] == "0001"
    assert holder["threshold"] < sface.identify(webcam["0001"][1])["threshold"]
    refusals = [
        sface.verify(claim, webcam[name][1]) for claim, name in (("0001", "0002"), ("0001", "0015"), ("nobody", "0001"))
    ]
    assert {(answer["decision"], answer["reason"]) for answer in refusals} == {("unknown", "below_threshold")}


def test_frames_help_one_person_and_never_add_up_across_people(vectors):
    for person in range(3):
        vectors.enroll(f"p{person}", face(person))
    poor = [face(0) + 2.7 * face(100 + n) for n in range(5)]
    assert vectors.identify(*poor)["score"] > max(vectors.identify(frame)["score"] for frame in poor)
    assert vectors.who(face(0, 1), face(0, 2), face(0, 3)) == "p0"
    for frames in (poor, [face(0), face(1)], [face(0), face(0, 1), face(50)], [face(0), -face(0)]):
        assert vectors.identify(*frames)["decision"] != "match"


def test_an_empty_frame_does_not_spoil_an_attempt(classic, orl):
    classic.enroll("a", orl[0][0])
    assert classic.who(saved(Image.new("L", (99, 99))), orl[0][0]) == "a"


def test_a_failed_try_does_not_count_against_the_next(classic, orl):
    classic.enroll("a", orl[0][0])
    first, second = (classic.identify(orl[0][1]) for _ in range(2))
    assert (first["decision"], first["score"]) == ("unknown", second["score"])


def test_strangers_do_not_shut_a_small_gallerys_people_out(classic, orl):
    for number, photos in enumerate(orl[:4]):
        classic.enroll(f"p{number}", photos[0])
    assert {classic.who(photo) for photos in orl[4:] for photo in photos[:3]} == {"unknown"}
    assert [classic.who(photos[0]) for photos in orl[:4]] == ["p0", "p1", "p2", "p3"]


@pytest.mark.parametrize("refusal", ["not yet enrolled", "another's badge"])
def test_an_enrolled_person_is_not_remembered_as_a_stranger(server, new_gallery, refusal):
    def later_score(is_refused_first):
        api = new_gallery(server, features="vectors")
        for person in range(30):
            api.enroll(f"p{person}", face(person))
        if is_refused_first and refusal == "not yet enrolled":
            assert api.identify(face(50))["reason"] == "below_threshold"
        api.enroll("a", face(50))
        if is_refused_first and refusal == "another's badge":
            assert api.verify("p0", face(50))["reason"] == "below_threshold"
        return api.identify(face(50) + 1.7 * face(51))["score"]  # Too unlike the first try to be taken for it.

    assert later_score(True) == pytest.approx(later_score(False), abs=0.02)


def test_twins_are_refused_at_enrolment_then_ambiguous_then_reported(vectors):
    for person in range(5):
        vectors.enroll(f"p{person}", face(person))
    refused = vectors.send_faces("/v1/enroll", [face(2, 1)], person_id="twin")
    assert_problem(refused, 409, "lookalike", "allow_lookalike")
    assert (refused.json()["matches"], vectors.model()["people"]) == ("p2", 5)
    vectors.enroll("twin", face(2, 1), allow_lookalike=True)
    assert vectors.who(face(2, 2)) == vectors.verify("p2", face(2, 2))["decision"] == "ambiguous"
    assert vectors.get("/v1/model/closest-pairs").json()["items"][0]["person_ids"] == ["p2", "twin"]


def test_someone_elses_face_is_not_added_to_an_id(sface, webcam):
    sface.enroll("a", *webcam["0001"][:1])
    sface.enroll("a", *webcam["0001"][1:])  # Another sitting, in other light.
    assert_problem(sface.send_faces("/v1/enroll", webcam["0006"][:1], person_id="a"), 409, "mismatch")
    both = [webcam["0003"][0], webcam["0006"][0]]
    assert_problem(sface.send_faces("/v1/enroll", both, person_id="b"), 409, "mismatch")
    assert sface.enroll("a", webcam["0006"][0], allow_mismatch=True)["faces"]


@pytest.mark.parametrize("people", [2, 4, 12])
def test_one_person_under_two_ids_locks_nobody_out(sface, webcam, people):
    names = list(webcam)[:people]
    for name in names:
        sface.enroll(name, webcam[name][0])
    before = sface.model()["threshold"]
    sface.enroll("again", webcam[names[0]][1], allow_lookalike=True)
    assert sface.model()["threshold"] < before + 0.05
    assert [sface.who(webcam[name][1]) for name in names[1:]] == names[1:]


@pytest.mark.parametrize("features", ["sface", "classic"])
def test_a_tiny_blurred_crop_is_refused_and_never_judged(request, orl, features, new_database):
    api = request.getfixturevalue(features)
    api.enroll("a", orl[0][0])
    tiny = opened(orl[1][0]).resize((22, 28)).filter(ImageFilter.GaussianBlur(0.7))
    for image, reason in ((tiny, "face_too_small"), (tiny.resize((176, 224), Image.Resampling.BICUBIC), "blurred")):
        assert_problem(api.send_faces("/v1/enroll", [saved(image)], person_id="b"), 422, reason)
    assert (
        api.who(saved(tiny)) == api.who(saved(opened(orl[1][0]).filter(ImageFilter.GaussianBlur(4)))) == "low_quality"
    )


def test_dark_and_single_channel_faces_pass_the_quality_checks(sface, orl):
    for number, photos in enumerate(orl):
        dark = [saved(opened(photo).convert("L").point(lambda level: level * 0.25), "PNG") for photo in photos[:2]]
        assert not sface.enroll(f"p{number}", dark[0])["rejected"]
        assert sface.identify(dark[1])["candidates"][0]["person_id"] == f"p{number}"


def test_only_a_cropped_gallery_takes_the_whole_picture(server, new_gallery, classic):
    texture = saved(Image.effect_noise((92, 112), 80))
    assert classic.who(texture) == "no_face"
    assert new_gallery(server, cropped=True).who(texture) == "unknown"


def test_the_prominent_face_is_judged_never_a_bystander(sface, webcam):
    sface.enroll("bystander", webcam["0001"][0])
    frame = opened(webcam["0005"][0])
    frame.paste(opened(webcam["0001"][1]).crop((180, 80, 480, 400)).resize((150, 160)), (0, 0))
    answer = sface.identify(saved(frame))
    assert answer["decision"] == "unknown"
    assert answer["faces_found"] > 1
    assert sface.enroll("subject", saved(frame))["faces"]
    pair = Image.fromarray(np.hstack([opened(webcam["0003"][0])] * 2))
    assert_problem(sface.send_faces("/v1/enroll", [saved(pair)], person_id="pair"), 422, "several_faces")


def test_unknown_features_wait_until_a_threshold_is_justified(server, new_gallery):
    api, population = new_gallery(server, features="vectors"), Population(1)
    photos = population.photos(population.people(300), 2)
    api.enroll("a", photos[0, 0])
    answer = api.identify(photos[0, 0])
    assert (answer["decision"], answer["reason"], answer["threshold"]) == ("unknown", "no_threshold", None)
    assert "/v1/strangers" in answer["detail"] == api.model()["threshold_basis"]["summary"]

    assert api.send_faces("/v1/strangers", photos[200:, 0]).json() == {"added": 100, "total": 100}
    assert (api.who(photos[0, 1]), api.model()["threshold_basis"]["stranger_samples"]) == ("a", 100)
    api.delete("/v1/strangers")
    assert api.who(photos[0, 1]) == "unknown"

    for number in range(1, 80):
        api.enroll(str(number), photos[number, 0], allow_lookalike=True)
    assert (api.who(photos[0, 1]), api.model()["threshold_basis"]["source"]) == ("a", "gallery")
    assert {api.who(photo) for photo in photos[100:, 1]} == {"unknown"}


def test_changed_engine_parameters_lose_the_shipped_statistics(server, classic, orl):
    classic.enroll("a", orl[0][0])
    server.api.patch(f"/v1/galleries/{classic.gallery}", json={"kernel_width": 4})
    assert classic.identify(orl[0][0])["reason"] == "no_threshold"


def test_a_stricter_budget_holds_on_the_next_request(server, classic, orl):
    classic.enroll("a", orl[0][0])
    before = classic.identify(orl[0][0])["threshold"]
    server.api.patch(f"/v1/galleries/{classic.gallery}", json={"false_accept_rate": 1e-4})
    assert classic.identify(orl[0][0])["threshold"] > before
    assert "not measured" in classic.model()["threshold_basis"]["extrapolated"][0]


def test_strangers_samples_of_another_length_are_passed_over(vectors):
    for length in (128, 64):
        vectors.delete("/v1/people/a")
        vectors.enroll("a", face(1)[:length])
        assert vectors.send_faces("/v1/strangers", [face(2)[:length]]).is_success
        assert vectors.who(face(1)[:length]) == "a"


def test_suspected_duplicates_are_named_once_and_a_match_gets_no_second_id(server, new_gallery):
    api = new_gallery(server, features="vectors")
    for number in range(40):
        api.enroll(str(number), face(number))
    for number in (3, 7):
        api.enroll(f"again-{number}", face(number, 1), allow_lookalike=True)
        model = api.model()
    assert sorted(model["suspected_duplicates"]) == [["3", "again-3"], ["7", "again-7"]]
    assert "'3' and 'again-3'" in model["threshold_basis"]["summary"]
    named = [one for one in api.get("/v1/events").json()["items"] if one["type"] == "person.duplicate_suspected"]
    assert [(one["person_id"], one["other_person_id"]) for one in named] == [("7", "again-7"), ("3", "again-3")]
    blends = [face(5, 1) + weight / 20 * face(500) for weight in range(40)]
    matching = [one for one in blends if api.who(one) == "5"]
    assert 0 < len(matching) < len(blends)
    for one in matching:
        assert_problem(api.send_faces("/v1/enroll", [one], person_id="new"), 409, "lookalike")
    api.delete("/v1/people/again-3")
    assert api.model()["suspected_duplicates"] == [["7", "again-7"]]
