import pickle
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kcnrc.matching.dictionary import Dictionary
from kcnrc.matching.index import faiss_is_available
from kcnrc.methods.kernels import unit_rows
from tests.conftest import needs


@given(st.lists(st.integers(-30, 5), max_size=30))
def test_any_run_of_additions_and_removals_searches_like_a_fresh_dictionary(steps):
    atoms = unit_rows(np.random.default_rng(0).standard_normal((200, 8)).astype(np.float32))
    dictionary, present, issued = Dictionary.of(atoms[:1].copy(), np.array([0]), np.array([0])), {0}, 1
    for step in steps:
        if step > 0:
            keys, issued = np.arange(issued, issued + step), issued + step
            dictionary, present = dictionary.extended(atoms[keys], keys, keys), present | {*keys}
        elif step:
            dictionary, present = dictionary.without(np.array([-step])), present - {-step}
    expected = sorted(present, key=lambda key: -atoms[key] @ atoms[-1])[:4]
    assert set(dictionary.faces[dictionary.nearest(atoms[-1:], 4)[0]]) == set(expected)


def test_a_removed_atom_is_wiped_from_older_views():
    old = Dictionary.of(np.eye(3, dtype=np.float32), np.arange(3), np.arange(3))
    old.without(np.array([1]))
    assert not old.atoms[1].any()


@pytest.fixture(params=[True, False])
def with_faiss(request, monkeypatch):
    if request.param:
        needs(faiss_is_available(), "FAISS")
    else:
        monkeypatch.setitem(sys.modules, "faiss", None)
    faiss_is_available.cache_clear()
    yield request.param
    faiss_is_available.cache_clear()


def test_a_large_dictionary_finds_the_same_neighbours_with_and_without_its_index(with_faiss):
    atoms = unit_rows(np.random.default_rng(0).standard_normal((45_000, 31)).astype(np.float32))
    keys = np.arange(len(atoms))
    dictionary = Dictionary.of(atoms[:21_000].copy(), keys[:21_000].copy(), keys[:21_000])
    for part in np.s_[21_000:44_000, 44_000:]:
        dictionary = dictionary.extended(atoms[part], keys[part], keys[part])
    dictionary = dictionary.without(keys[::2])
    assert (dictionary.index and dictionary.index.count) == (44_000 if with_faiss else None)
    probes = atoms[::999]
    expected = 1 + 2 * np.argsort(-probes @ atoms[1::2].T)[:, :4]
    assert np.array_equal(np.sort(dictionary.nearest(probes, 4)), np.sort(expected))


def test_a_dictionary_searches_alike_in_another_process_and_has_room_there(with_faiss):
    atoms, keys = (
        unit_rows(np.random.default_rng(0).standard_normal((25_000, 32)).astype(np.float32)),
        np.arange(25_000),
    )
    here = Dictionary.of(atoms, keys.copy(), keys).without(np.array([3]))
    there = pickle.loads(pickle.dumps(here, protocol=5))
    assert np.array_equal(there.nearest(atoms[4:24], 32), here.nearest(atoms[4:24], 32))
    assert np.shares_memory(there.atoms, there.extended(atoms[:1], keys[:1], np.array([25_000])).atoms)
