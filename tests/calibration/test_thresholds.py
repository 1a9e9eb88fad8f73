import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtools.faces import lfw_portraits
from devtools.vectors import Population
from kcnrc.calibration.door_model import DoorModel
from kcnrc.calibration.gallery_state import GalleryState
from kcnrc.calibration.model import Model
from kcnrc.calibration.policy import DoorEvidence, Evidence, GallerySize, gallery_threshold, threshold
from kcnrc.calibration.priors import SHIPPED, merged, read_priors, read_statistics, statistics_key
from kcnrc.calibration.tail import StrangerScores
from kcnrc.errors import Unavailable
from kcnrc.evaluation.door import SimulatedDoor, Split, at_the_door, enrolled_gallery
from kcnrc.evaluation.faceset import FaceSet
from kcnrc.evaluation.rates import confidence_interval, fnir_at_fpir
from kcnrc.matching.matcher import Recipe
from kcnrc.methods.grouping import rows_by_owner
from kcnrc.methods.kernels import unit_rows
from kcnrc.schemas.galleries import GallerySettings
from kcnrc.store.faces import Vectors
from kcnrc.vision.catalogue import Catalogue

PRIORS = read_priors()
SFACE_PRIOR = PRIORS[statistics_key("sface/1/3ad11655", Recipe())]


def test_statistics_ship_for_todays_pipelines(tmp_path):
    versions = [Catalogue(tmp_path).version(features) for features in ("sface", "buffalo_s", "classic")]
    assert set(PRIORS) == {
        statistics_key(one, Recipe(method)) for one in versions for method in ("kcnrc", "cnrc_klfda")
    }


@given(
    st.sampled_from([*PRIORS.values(), None]),
    st.integers(1, 100_000),
    st.integers(1, 30),
    st.floats(1e-9, 0.05),
    st.floats(0, 0.9),
    st.floats(0.02, 0.2),
    st.booleans(),
    st.builds(DoorEvidence, st.integers(0, 256), st.floats(-0.5, 1)),
)
def test_thresholds_rise_with_strictness_and_no_door_is_laxer_than_its_gallery(
    prior, people, each, rate, median, spread, sampled, door
):
    own = StrangerScores(people, people, median, spread, people) if sampled and people > 4 else StrangerScores()
    new_door = Evidence(GallerySize(people, people * each, each), prior, own)
    found, looser = (
        threshold(replace(new_door, door=door), GallerySettings(false_accept_rate=one)) for one in (rate, 2 * rate)
    )
    assert (found.value is None) == (prior is None and own.people < 20)
    if found.value is not None:
        assert 0 < looser.value <= found.value + 1e-9
        assert found.door_margin >= 0
        assert found.value <= threshold(new_door, GallerySettings(false_accept_rate=rate)).value <= 1


def synthetic_door(method, people, each, seed=0, rate=0.01):
    """A door that has seen everyone once, with the population and its people."""
    population = Population(1000 * seed + people)
    everyone, owners = population.people(people), np.arange(people * each) // each + 1
    door = SimulatedDoor(
        GalleryState.fitted(population.photos(everyone, each).reshape(-1, 128), owners, Recipe(method), None), rate
    )
    for photo in population.photos(everyone[:100]):
        door.attempt(photo)
    return door, population, everyone


def admitted(door, attempts, claims=None):
    claims = claims or itertools.repeat(None)
    return np.mean(
        [door.attempt(frames, claim).decision == "match" for frames, claim in zip(attempts, claims, strict=False)]
    )


@pytest.mark.parametrize("method", ["kcnrc", pytest.param("cnrc_klfda", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("people", "each", "most_missed"), [(25, 1, 0.5), (30, 20, 0.05), (1500, 1, 0.02)])
def test_a_gallerys_own_scores_keep_the_budget_and_admit_its_people(method, people, each, most_missed):
    rates = []
    for seed in range(3 if people * each > 100 else 12):  # The fewer the faces, the more galleries differ.
        door, population, everyone = synthetic_door(method, people, each, seed)
        rates.append([admitted(door, population.photos(some)) for some in (population.people(700), everyone[:200])])
    strangers, genuine = np.mean(rates, axis=0)
    assert strangers <= 0.012
    assert 1 - genuine <= most_missed


@pytest.fixture(scope="module")
def ar(face_sets, weights):
    return FaceSet.read(face_sets / "ar", Catalogue(weights).pipeline("sface"))


@pytest.fixture(scope="module")
def badges(face_sets, weights):
    return FaceSet.of(lfw_portraits(development=False)[:300], np.arange(300), Catalogue(weights).pipeline("sface"))


def ar_doors(badges, ar, people, rate, *, warm=True, doors=6):
    """Doors whose camera is AR's, each with its enrolled people, their attempts and its strangers' rows."""
    both, offset = badges.joined(ar), len(badges.paths)
    sets = read_statistics(SHIPPED)[statistics_key("sface/1/3ad11655", Recipe())]
    prior = merged({name: figures for name, figures in sets.items() if name != "ar"})
    for seed in range(doors):
        split, rng = Split.drawn(ar, 1, seed, people), np.random.default_rng(seed)
        gallery = enrolled_gallery(both, np.r_[:offset, offset + split.enrolled], Recipe(), prior)
        genuine, missed = offset + rng.permutation(split.genuine)[:300], []
        for attempts in genuine[None] if warm else genuine[:, None]:  # At one door, or each the first at a new one.
            door = SimulatedDoor(gallery, rate)
            missed.extend(at_the_door(both, attempts, door).missed)
        yield (
            door,
            both.people[offset + split.enrolled],
            np.mean(missed),
            rng.permutation(split.strangers[ar.usable[split.strangers]]),
        )


@pytest.mark.parametrize(("people", "warm", "most_missed"), [(5, True, 0.08), (30, True, 0.12), (30, False, 0.12)])
def test_the_budget_holds_where_a_few_people_were_enrolled_from_the_doors_camera(badges, ar, people, warm, most_missed):
    found = [
        (admitted(door, ar.vectors[rows[:600], None]), missed)
        for door, _, missed, rows in ar_doors(badges, ar, people, 0.01, warm=warm)
    ]
    strangers, missed = np.mean(found, axis=0)
    assert 0.001 < strangers <= 0.012
    assert missed <= most_missed


def test_several_frames_give_a_stranger_no_better_chance(ar):
    """In a gallery of the same camera, where the threshold has the least to spare."""
    one, five = [], []
    for door, _, _, rows in ar_doors(ar.only(ar.people < 0), ar, 50, 0.1):
        bursts = [rows[own][start : start + 5] for own in rows_by_owner(ar.people[rows]) for start in (0, 5)]
        one.append(admitted(door, ar.vectors[rows, None]))
        five.append(admitted(door, [ar.vectors[burst] for burst in bursts if len(burst) == 5]))
    assert 0 < np.mean(five) < 0.7 * np.mean(one) <= 0.1  # Without the discount for averaging, they are about equal.


@pytest.mark.parametrize("recipe", [Recipe("cnrc_klfda"), Recipe(residual="scaled")], ids=repr)
def test_scores_with_a_heavier_tail_keep_the_budget(recipe):
    population = Population(5)
    gallery = GalleryState.fitted(population.photos(population.people(600))[:, 0], np.arange(600), recipe, None)
    scores = gallery.matcher.scores(population.photos(population.people(3000))[:, 0])[1].max(axis=1)
    assert np.mean(scores > gallery_threshold(gallery.evidence(), 0.01)) <= 0.005


def test_verify_keeps_its_budget_with_a_lower_threshold():
    door, population, everyone = synthetic_door("kcnrc", 1500, 1, rate=0.001)
    identify, verify = (door.model.threshold(door.gallery, door.settings, verify=one).value for one in (False, True))
    at_cap = threshold(door.gallery.evidence(door.model.evidence), GallerySettings(false_accept_rate=0.02)).value
    assert at_cap == pytest.approx(verify)
    assert verify < identify
    assert admitted(door, population.photos(population.people(3000)), itertools.cycle(range(1, 101))) <= 0.001
    assert admitted(door, population.photos(everyone[:200]), range(1, 201)) >= 0.98


def test_an_outsider_makes_a_door_stricter_at_most(badges, ar):
    ((door, _, _, rows),) = ar_doors(badges, ar, 30, 0.01, doors=1)
    probes = ar.vectors[ar.usable][::7]

    def state():
        return door.threshold, np.array(
            [door.model.judge(door.gallery, door.settings, one[None]).score for one in probes]
        )

    door.model.strangers = door.model.strangers[:0]
    before, scores_before = state()
    outsider = ar.vectors[rows[ar.people[rows] == ar.people[rows[0]]]]
    for frames in [*outsider[:, None], *-outsider[:, None], *np.random.default_rng(0).normal(size=(9, 1, 128))] * 5:
        door.attempt(frames)
        if len(door.model.strangers) % 8 == 1:
            after, scores = state()
            assert after == before
            assert ((scores_before - 0.25 - 1e-6 <= scores) & (scores <= scores_before + 1e-6)).all()


def test_people_with_more_faces_than_the_search_takes_still_get_a_fair_threshold():
    door, population, everyone = synthetic_door("kcnrc", 24, 80)
    assert admitted(door, population.photos(everyone)) >= 0.95
    assert admitted(door, population.photos(population.people(500))) <= 0.012


@pytest.mark.slow
def test_classic_matches_most_of_orl_within_the_budget(face_sets, tmp_path):
    orl = FaceSet.read(face_sets / "orl", Catalogue(tmp_path).pipeline("classic"))
    matched = []
    for split in (Split.drawn(orl, 5, seed, 30) for seed in range(3)):
        gallery = enrolled_gallery(orl, split.enrolled, Recipe(), PRIORS[statistics_key("classic/1", Recipe())])
        door = SimulatedDoor(gallery, 0.001)
        matched += list(~at_the_door(orl, split.genuine, door).missed)
        assert not at_the_door(orl, split.strangers, door).matched.any()
    assert np.mean(matched) >= 0.65


def like(vectors, cosine, population):
    """Other faces of the population, each with that cosine to one of these once the common mean is taken out."""
    mean = unit_rows(population.photos(population.people(500))[:, 0]).mean(axis=0)
    others = unit_rows(population.photos(population.people(len(vectors)))[:, 0])
    own, rest = unit_rows(vectors - mean), others - mean
    apart = unit_rows(rest - own * np.vecdot(rest, own)[:, None])
    return mean + (cosine * own + (1 - cosine**2) ** 0.5 * apart) * (1 - mean @ mean) ** 0.5


LIKE_A_STRANGER = pytest.mark.xfail(raises=AssertionError, reason="such an id scores as a close stranger, and stays in")


@pytest.mark.parametrize("prior", [SFACE_PRIOR, None], ids=["shipped", "none"])
@pytest.mark.parametrize("cosine", [pytest.param(0.3, marks=LIKE_A_STRANGER), 0.45, 0.6, 0.99])
@pytest.mark.parametrize("ids_each", [2, 3])
def test_a_tenth_of_the_ids_duplicated_hardly_moves_the_threshold(prior, cosine, ids_each):
    rises = []
    for seed in range(6):
        population = Population(seed)
        clean = unit_rows(population.photos(population.people(120))[:, 0])
        more = like(np.tile(clean[: 12 // (ids_each - 1)], (ids_each - 1, 1)), cosine, population)
        galleries = (
            GalleryState.fitted(one, np.arange(len(one)), Recipe(), prior) for one in (clean, np.r_[clean, more])
        )
        rises.append(np.diff([gallery_threshold(one.evidence(), 0.001) for one in galleries]))
    assert abs(np.mean(rises)) < 0.03


def test_enrolled_people_among_supplied_strangers_or_a_doors_samples_hardly_move_it():
    population = Population(1)
    everyone = population.people(200)
    vectors, others = (unit_rows(population.photos(some)[:, 0]) for some in (everyone, population.people(300)))
    faces, size = Vectors(np.arange(200), np.arange(200), vectors), GallerySize(200, 200, 1)
    clean, mixed = (
        Model.fit(faces, size, Recipe(), SFACE_PRIOR, samples)[0].supplied.threshold(0.001, 200)
        for samples in (others, np.r_[others, like(vectors[:30], 0.5, population)])
    )
    assert mixed == pytest.approx(clean, abs=0.03)
    clean, mixed = (
        DoorModel()
        .measured(gallery, np.arange(200), population.photos(everyone)[:, 0])
        .evidence.scores.threshold(0.001, 200)
        for one in (vectors, np.r_[vectors, like(vectors[:20], 0.6, population)])
        for gallery in [GalleryState.fitted(one, np.arange(len(one)), Recipe(), SFACE_PRIOR)]
    )
    assert mixed == pytest.approx(clean, abs=0.04)


def test_a_model_of_a_newer_format_is_refused(monkeypatch):
    stored = GalleryState.fitted(Population().people(30), np.arange(30), Recipe(), None).model
    assert replace(Model.from_bytes(stored.to_bytes()), arrays={}) == replace(stored, arrays={})
    with monkeypatch.context() as newer:
        newer.setattr("kcnrc.calibration.model.FORMAT", 99)
        data = stored.to_bytes()
    with pytest.raises(Unavailable, match="newer release"):
        Model.from_bytes(data)


def test_error_rates():
    genuine, strangers = np.array([-np.inf, 0.5, 0.85, 0.95]), np.arange(10) / 10
    assert fnir_at_fpir(genuine, strangers, np.array([0, 0.1, 0.5])).tolist() == [0.75, 0.5, 0.25]
    assert confidence_interval(0, 1000) == (0, pytest.approx(1 - 0.025 ** (1 / 1000)))
