import doctest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist, pdist
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from kcnrc import CNRC, CNRCKLFDA, CRC, KCNRC, KCRC, KLFDA, KSRC
from kcnrc.evaluation.paper_sets import PROTOCOLS, load
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.methods import estimators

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
    matcher, _ = Matcher.fitted(recipe, X, y, np.arange(len(y)))
    names = ("kernel_width", "ridge", "locality", "residual", "n_neighbors")
    estimator = KCNRC(**{name: getattr(recipe, name) for name in names}).fit(matcher.space(X), y)
    person, score = next(iter(matcher.ranking(probes[0]).items()))
    (residuals,) = estimator.residuals(matcher.space(probes[:1]))
    assert person == residuals.argmin()
    assert score == pytest.approx(1 + recipe.kernel_width / 4 * np.log(1 - residuals.min() ** 2), abs=1e-4)


@given(seeds, st.floats(1e-3, 1), st.floats(0, 1), st.booleans())
def test_the_linear_methods_are_ridge_on_rescaled_atoms(seed, ridge, locality, with_klfda):
    X, y, probes = problem(seed)
    atoms, probe = normalize(X), normalize(probes[:1])
    metric = KLFDA().fit(X, y).transform if with_klfda else np.asarray
    scale = np.sqrt(ridge + locality * cdist(metric(probe), metric(atoms), "sqeuclidean")[0])
    expected = Ridge(alpha=1, fit_intercept=False).fit(atoms.T / scale, probe[0]).coef_ / scale
    model = (CNRCKLFDA if with_klfda else CNRC)(ridge=ridge, locality=locality, residual="plain").fit(X, y)
    np.testing.assert_allclose(model.coefficients(probe)[0], expected, atol=1e-6)
    rebuilt = [expected[y == person] @ atoms[y == person] for person in model.classes_]
    np.testing.assert_allclose(model.residuals(probe), cdist(probe, rebuilt), atol=1e-5)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (KCNRC(kernel="rbf"), KCNRC()),
        (CNRCKLFDA(kernel="rbf"), CNRCKLFDA()),
        (KCNRC(kernel="linear", ridge=0.1, locality=0.2), CNRC(ridge=0.1, locality=0.2)),
        (KCNRC(ridge=0.1, locality=0), KCRC(ridge=0.1)),
        (CNRC(ridge=0.1, locality=0), CRC(ridge=0.1)),
        (KCNRC(kernel="polynomial", degree=3), KCNRC(kernel=lambda a, b: (1 + a @ b.T) ** 3)),
        (KCNRC(n_neighbors=9), KCNRC(n_neighbors=9, kernel=lambda a, b: rbf_kernel(a, b, gamma=0.2))),
    ],
)
def test_special_cases_agree(one, other):
    X, y, probes = problem(0)
    np.testing.assert_allclose(one.fit(X, y).residuals(probes), other.fit(X, y).residuals(probes), atol=1e-6)


@given(seeds, st.floats(1e-4, 0.3))
def test_ksrc_meets_the_conditions_for_an_optimum(seed, penalty):
    X, y, probes = problem(seed)
    x = KSRC(kernel_width=2, ridge=penalty, tol=1e-7).fit(X, y).coefficients(probes)
    pull = 2 * (rbf_kernel(normalize(probes), normalize(X), gamma=0.5) - x @ rbf_kernel(normalize(X), gamma=0.5))
    assert np.abs(pull).max() <= penalty + 1e-5
    np.testing.assert_allclose(pull[x != 0], penalty * np.sign(x[x != 0]), atol=1e-5)


def test_klfda_with_constant_affinity_and_a_linear_kernel_spans_ldas_subspace():
    X, y, _ = problem(1, people=4, each=30, features=7)
    found = KLFDA(kernel="linear", affinity="constant", regularization=1e-7).fit_transform(X, y)
    expected = LinearDiscriminantAnalysis().fit_transform(normalize(X), y)
    assert subspace_angles(found - found.mean(axis=0), expected).max() < 1e-4


def test_klfda_solves_the_papers_eigenproblem():
    X, y, _ = problem(2, people=3, each=9)
    gram, same, n = rbf_kernel(normalize(X), gamma=0.2), y[:, None] == y, len(y)
    distances = 2 - 2 * gram
    scale = np.sqrt(np.sort(np.where(same, distances, np.inf))[:, 7])
    affinity = np.exp(-distances / np.outer(scale, scale))
    within, mixture = (
        gram @ (np.diag(w.sum(1)) - w) @ gram for w in (same * affinity / 9, np.where(same, affinity, 1) / n)
    )
    values, vectors = np.linalg.eig(np.linalg.solve(within + 1e-3 * np.eye(n), mixture))
    found = KLFDA().fit_transform(X, y)
    assert subspace_angles(found, gram @ vectors[:, np.argsort(-values.real)[:2]].real).max() < 1e-6
    assert np.mean(pdist(found) ** 2) == pytest.approx(np.mean(pdist(normalize(X)) ** 2))


@pytest.mark.parametrize("method", [KCNRC, CNRCKLFDA, CNRC, CRC, KCRC, KSRC])
@pytest.mark.parametrize(
    ("rows", "labels"), [([0], [5]), ([0, 1, 2], [5, 6, 7]), ([0, 0, 1, 1], [5, 5, 6, 6]), ([0, 0], [5, 5])]
)
def test_one_person_one_face_each_and_duplicates(method, rows, labels):
    X = np.eye(4)[rows] + 0.1
    assert method().fit(X, labels).predict(X).tolist() == labels


def test_pruning_drops_what_is_spanned_and_keeps_everyone():
    X, y, probes = problem(3)
    doubled = KCNRC(prune_tolerance=1e-6).fit(np.vstack([X, X]), np.tile(y, 2))
    assert sorted(doubled.support_ % len(X)) == list(range(len(X)))
    np.testing.assert_allclose(doubled.residuals(probes), KCNRC().fit(X, y).residuals(probes), atol=1e-6)
    for options in ({"max_atoms_per_class": 1}, {"prune_tolerance": 10}):
        assert sorted(y[KCNRC(**options).fit(X, y).support_]) == list(range(6))


@pytest.mark.parametrize(
    "bad", [{"ridge": -1}, {"ridge": np.nan}, {"kernel_width": 0}, {"residual": "x"}, {"n_neighbors": 0}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        KCNRC(**bad).fit(*problem(0)[:2])


def test_pipelines_and_grid_search():
    X, y, probes = problem(4, each=9)
    search = GridSearchCV(make_pipeline(PCA(8), KLFDA(), KCNRC()), {"kcnrc__ridge": [0.001, 0.1]}, cv=3).fit(X, y)
    assert search.predict(probes).tolist() == list(range(6))


@pytest.mark.parametrize("people", [2, 6])
@pytest.mark.parametrize(
    "model", [KCNRC(), CNRCKLFDA(residual="scaled"), CNRC(n_neighbors=5), KSRC(residual="scaled")], ids=repr
)
def test_scores_agree_with_predict_and_can_be_calibrated(model, people):
    X, y, probes = problem(5, people=people, each=15)
    anywhere = np.random.default_rng(0).standard_normal((50, 12))
    scores = model.fit(X, y).decision_function(anywhere)
    assert scores.shape == ((50,) if people == 2 else (50, people))
    winners = scores > 0 if people == 2 else scores.argmax(axis=1)
    assert winners.tolist() == model.predict(anywhere).tolist() == model.residuals(anywhere).argmin(axis=1).tolist()
    assert np.diagonal(CalibratedClassifierCV(model, cv=3).fit(X, y).predict_proba(probes)).min() > 0.6


def test_top_k_accuracy_counts_the_two_smallest_residuals():
    X, y, probes = problem(5)
    model = KCNRC().fit(X, y)
    probes = probes + 0.5 * np.roll(probes, 1, axis=0)
    ranked = model.residuals(probes).argsort(axis=1)
    in_top_two = (ranked[:, :2] == np.roll(np.arange(6), 1)[:, None]).any(axis=1).mean()
    assert get_scorer("top_k_accuracy")(model, probes, np.roll(np.arange(6), 1)) == in_top_two > 0


@pytest.fixture(scope="module")
def rate_under_varied_light(face_sets):
    images, y = load(PROTOCOLS["ar"], face_sets / "ar")
    X, y = images[y < 30].reshape(420, -1), y[y < 30]
    splits = []
    for seed in range(3):
        train, test, y_train, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
        pca = PCA(100, random_state=0).fit(train)
        splits.append(((pca.transform(train), y_train), (pca.transform(test), y_test)))
    return lambda model: np.mean([model.fit(*train).score(*test) for train, test in splits])


def test_the_kernel_methods_defaults_cope_with_changes_of_light(rate_under_varied_light):
    assert min(map(rate_under_varied_light, (KCRC(), KCNRC()))) > 0.9


PLAIN_RESIDUAL = pytest.mark.xfail(raises=AssertionError, strict=True, reason="the plain residual follows the light")


@pytest.mark.parametrize("settings", [pytest.param({}, marks=PLAIN_RESIDUAL), {"residual": "scaled"}], ids=repr)
def test_the_linear_methods_cope_with_changes_of_light(rate_under_varied_light, settings):
    crc, cnrc, with_klfda = (rate_under_varied_light(linear(**settings)) for linear in (CRC, CNRC, CNRCKLFDA))
    assert min(crc, cnrc, with_klfda) > 0.9
    assert with_klfda >= cnrc


def test_the_docstrings_example():
    results = doctest.testmod(estimators)
    assert results.attempted
    assert not results.failed


@parametrize_with_checks([KCNRC(), KCNRC(n_neighbors=20), CNRCKLFDA(), CNRC(), CRC(), KCRC(), KLFDA()])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow  # On the checks' two-feature data, its solver runs to its last step.
@parametrize_with_checks([KSRC()])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_of_ksrc(estimator, check):
    check(estimator)
