import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtools.vectors import Population
from kcnrc.calibration.holdout import best_scores
from kcnrc.calibration.model import Model
from kcnrc.calibration.policy import Calibration, GallerySize, threshold
from kcnrc.calibration.priors import read_priors, statistics_key
from kcnrc.evaluation.rates import confidence_interval, fnir_at_fpir
from kcnrc.matching.matcher import Recipe
from kcnrc.store.faces import Vectors
from kcnrc.vision.catalogue import Catalogue

PRIORS = read_priors()


def test_statistics_ship_for_todays_pipelines(tmp_path):
    versions = [Catalogue(tmp_path).version(features) for features in ("sface", "classic")]
    assert set(PRIORS) == {
        statistics_key(one, Recipe(method)) for one in versions for method in ("kcnrc", "cnrc_klfda")
    }


@given(
    st.sampled_from([*PRIORS.values(), None]),
    st.integers(1, 100_000),
    st.integers(1, 30),
    st.floats(1e-9, 0.05),
    st.floats(0, 0.9),
    st.floats(0, 0.2),
    st.booleans(),
)
def test_thresholds_rise_with_strictness_and_doubt(prior, people, each, rate, anchor, excess, sampled):
    size = GallerySize(people, people * each, each)
    own = Calibration(people, people, anchor, excess, people) if sampled and people > 4 else Calibration()
    found = threshold(rate, size, own, prior)
    assert (found is None) == (prior is None and own.people < 20)
    if found is not None:
        assert 0 < threshold(2 * rate, size, own, prior) <= found <= threshold(rate, size, own, prior, 1) <= 1


@pytest.mark.parametrize("method", ["kcnrc", "cnrc_klfda"])
@pytest.mark.parametrize(("people", "each"), [(25, 1), (30, 20), (1500, 1)])
def test_a_gallerys_own_scores_keep_the_budget(method, people, each):
    population, owners, rates = Population(people), np.arange(people * each) // each, []
    for _ in range(3):
        faces = Vectors(
            np.arange(len(owners)), owners, population.photos(population.people(people), each).reshape(-1, 128)
        )
        model, matcher = Model.fit(faces, GallerySize.of(owners), Recipe(method), None)
        scores = best_scores(matcher, population.photos(population.people(1500))[:, 0])[1]
        rates.append(np.mean(scores > threshold(0.01, GallerySize.of(owners), model.calibration, None)))
    assert np.mean(rates) <= 0.012


def test_error_rates():
    genuine, strangers = np.array([-np.inf, 0.5, 0.85, 0.95]), np.arange(10) / 10
    assert fnir_at_fpir(genuine, strangers, np.array([0, 0.1, 0.5])).tolist() == [0.75, 0.5, 0.25]
    assert confidence_interval(0, 1000) == (0, pytest.approx(1 - 0.025 ** (1 / 1000)))
