import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from kcnrc import KCNRC
from kcnrc.engine.matcher import Matcher, Recipe

seeds = st.integers(0, 1000)


def problem(seed, people=6, each=4, features=12):
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((people, features))
    labels = rng.permutation(np.repeat(np.arange(people), each))
    return centres[labels] + 0.5 * rng.standard_normal((len(labels), features)), labels, centres + 0.3


@given(seeds, st.floats(0.3, 20), st.floats(1e-4, 1), st.floats(0, 1))
def test_kcnrc_is_weighted_kernel_ridge(seed, width, ridge, locality):
    X, y, probes = problem(seed)
    found = KCNRC(kernel_width=width, ridge=ridge, locality=locality).fit(X, y).coefficients(probes)
    gram = rbf_kernel(normalize(X), gamma=1 / width)
    for row, coefficients in zip(rbf_kernel(normalize(probes), normalize(X), gamma=1 / width), found, strict=True):
        weights = 1 / (ridge + locality * (2 - 2 * row))
        oracle = KernelRidge(alpha=1, kernel="precomputed").fit(gram, row, sample_weight=weights)
        np.testing.assert_allclose(coefficients, oracle.dual_coef_, atol=2e-5)


@given(seeds, st.integers(1, 30))
def test_a_neighbourhood_is_the_exact_method_on_the_nearest_atoms(seed, count):
    X, y, probes = problem(seed)
    near = np.argsort(-normalize(X) @ probes[0])[:count]
    expected = np.zeros(len(X))
    expected[near] = KCNRC().fit(X[near], np.zeros(len(near), int)).coefficients(probes[:1])[0]
    np.testing.assert_allclose(KCNRC(n_neighbors=count).fit(X, y).coefficients(probes[:1])[0], expected, atol=2e-5)


@given(seeds)
def test_the_services_scores_are_the_estimators_residuals(seed):
    X, y, probes = problem(seed, people=12)
    recipe = Recipe()
    matcher = Matcher.fitted(recipe, X, y, np.arange(len(y)))
    names = ("kernel_width", "ridge", "locality", "residual", "n_neighbors")
    estimator = KCNRC(**{name: getattr(recipe, name) for name in names}).fit(matcher.space(X), y)
    person, score = next(iter(matcher.ranking(probes[0]).items()))
    (residuals,) = estimator.residuals(matcher.space(probes[:1]))
    assert person == residuals.argmin()
    assert score == pytest.approx(1 + recipe.kernel_width / 4 * np.log(1 - residuals.min() ** 2), abs=1e-4)


@parametrize_with_checks([KCNRC(), KCNRC(n_neighbors=20)])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)
