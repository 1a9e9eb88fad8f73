"""The exact solver against one Cholesky solve a probe; pruning; and KLFDA on 20,000 faces."""

import resource
import time

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from threadpoolctl import threadpool_limits

from devtools.faces import FACE_SETS
from devtools.vectors import Population
from kcnrc import KCNRC, KLFDA
from kcnrc.evaluation.paper import Experiment, pca_views
from kcnrc.evaluation.paper_sets import PROTOCOLS, load
from kcnrc.methods.grouping import rows_by_owner
from kcnrc.methods.kernels import unit_rows

SETTINGS = {"kernel_width": 10, "ridge": 0.001, "locality": 0.01, "residual": "scaled"}


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def compare_solvers(name, rows, labels, probes, sample):
    """Ours is the whole `predict`; Cholesky is given its matrix and right-hand side for free."""
    model, set_up = timed(lambda: KCNRC(**SETTINGS).fit(rows, labels))
    gram = model.method_.kernel(model.atoms_, model.atoms_)
    similarities, diagonals = model.whole_.system(unit_rows(probes[:sample].astype(float)))

    def cholesky(similarity, diagonal):
        system = gram.copy()
        system[np.diag_indices_from(system)] += diagonal
        return cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), similarity, check_finite=False)

    direct, seconds = zip(
        *(timed(lambda p=pair: cholesky(*p)) for pair in zip(similarities, diagonals, strict=True)), strict=True
    )
    direct, baseline = np.array(direct), np.median(seconds)
    predicted, batch = min((timed(lambda: model.predict(probes)) for _ in range(2)), key=lambda run: run[1])
    single = np.median([timed(lambda p=probe: model.predict(p[None]))[1] for probe in probes[:sample]])
    error = np.abs(model.coefficients(probes)[:sample] - direct).max()
    same = np.mean(
        predicted[:sample] == [label_of(gram, labels, *pair) for pair in zip(similarities, direct, strict=True)]
    )
    batch /= len(probes)
    print(
        f"{name}, n = {len(rows)}: Cholesky {baseline * 1e3:.1f} ms; "
        f"batch {batch * 1e3:.2f} ms ({baseline / batch:.0f}x); "
        f"single {single * 1e3:.2f} ms ({baseline / single:.1f}x); set-up {set_up:.2f} s; "
        f"largest difference {error:.1e}; same labels {same:.0%}"
    )


def label_of(gram, labels, similarity, x):
    scaled = [
        (1 - 2 * x[own] @ similarity[own] + x[own] @ gram[np.ix_(own, own)] @ x[own]) / (x[own] @ x[own])
        for own in rows_by_owner(labels)
    ]
    return np.argmin(scaled)


def compare_pruning(yale, splits=20):
    rates = []
    for number in range(splits):
        train, test = yale.split(number)
        rows, people = pca_views(yale.pixels, train, 500)["unit"], yale.people
        half = np.concatenate([train[own[:16]] for own in rows_by_owner(people[train])])  # The split's order is random.
        models = [
            KCNRC(**SETTINGS, max_atoms_per_class=cap).fit(rows[used], people[used])
            for used, cap in ((train, None), (train, 16), (half, None))
        ]
        rates.append([100 * model.score(rows[test], people[test]) for model in models])
    print("Yale B: all atoms {:.2f}%, pruned to half {:.2f}%, a random half {:.2f}%".format(*np.mean(rates, axis=0)))


def main():
    population = Population()
    rows = population.photos(population.people(4000), 5).reshape(-1, 128)
    with threadpool_limits(1):
        _, seconds = timed(lambda: KLFDA().fit(rows, np.arange(20_000) // 5))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
        print(f"KLFDA, 20,000 synthetic faces: {seconds:.1f} s, peak memory {peak:.0f} MB")

        yale = Experiment.of(PROTOCOLS["yaleb"], *load(PROTOCOLS["yaleb"], FACE_SETS / "yaleb"), [])
        train, test = yale.split(0)
        pca = pca_views(yale.pixels, train, 500)["unit"]
        compare_solvers("Yale B", pca[train], yale.people[train], pca[test], sample=60)
        photos = population.photos(population.people(400), 12)
        compare_solvers("Synthetic", photos[:, :10].reshape(-1, 128), np.arange(4000) // 10, photos[:, 10], sample=10)
        compare_pruning(yale)


if __name__ == "__main__":
    main()
