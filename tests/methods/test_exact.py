import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtools.vectors import Population
from kcnrc.methods.kernels import Kernel, unit_rows
from kcnrc.methods.solver import Method, solve_directly
from kcnrc.methods.whole import WholeDictionary


def system(method, atoms):
    population = Population(dimensions=24)
    photos = unit_rows(population.photos(population.people(atoms // 4), 5).astype(float))
    rows = photos[:, :4].reshape(atoms, -1)
    whole = WholeDictionary(method, rows, np.arange(atoms) // 4)
    return whole.solver, method.kernel(rows, rows), *whole.system(np.vstack([photos[:2, 4], rows[:1]]))


@given(
    st.sampled_from(["gaussian", "linear", "polynomial"]),
    st.sampled_from([0.01, 1, 25, 1000]),
    st.sampled_from([1e-7, 1e-4, 0.01, 100]),
    st.sampled_from([0, 1e-6, 0.01, 1, 1000]),
    st.sampled_from([40, 520]),
)
def test_any_legal_parameters_give_the_direct_solution(kind, width, ridge, locality, atoms):
    solver, gram, similarities, diagonal = system(Method(Kernel(kind, width), ridge, locality), atoms)
    expected = solve_directly(gram, similarities, diagonal)
    np.testing.assert_allclose(solver.solve(similarities, diagonal), expected, atol=3e-5)
    np.testing.assert_allclose(solver.solve(similarities[:1], diagonal[:1]), expected[:1], atol=3e-5)


@pytest.mark.parametrize("atoms", [40, 520])
def test_usual_parameters_are_proved_without_factorising(atoms):
    solver, _, similarities, diagonal = system(Method(Kernel(width=10), 0.001, 0.01), atoms)
    assert solver.iterate(similarities, diagonal)[1].all()


@pytest.mark.parametrize("method", [Method(Kernel(lambda a, b: np.tanh(3 * a @ b.T))), Method(Kernel("linear"), 0, 0)])
def test_what_cannot_be_proved_is_solved_directly(method):
    solver, gram, similarities, diagonal = system(method, 40)
    assert not solver.iterate(similarities, diagonal)[1].any()
    x = solver.solve(similarities, diagonal)
    np.testing.assert_allclose(x @ gram + diagonal * x, similarities, atol=1e-6)
