import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

from tests import datasets
from tests.textbook import safcm as textbook
from whichk._cluster import density_peaks
from whichk._cluster.density_peaks import measure_density
from whichk._rows.points import Points


def density_of(rows, percent=3, weights=None):
    return measure_density(Points(rows, np.ones(rows.shape[0]) if weights is None else weights), percent)


def test_a_case_worked_by_hand():
    # The gaps between neighbours are 1, 2, 17, 1.5 and 28.5; the fourth of the 15 distances is 3.
    rows = np.array([[0.0], [1.0], [3.0], [20.0], [21.5], [50.0]])

    found = density_of(rows, percent=27)

    assert found.cutoff == 3
    assert found.density[1] == pytest.approx(np.exp(-1 / 9) + np.exp(-4 / 9))
    assert found.is_border.tolist() == [False] * 5 + [True]
    assert found.cores("components")[0] == 1
    assert found.cores("components")[1:].tolist() in ([3], [4])


@pytest.mark.parametrize(("n_rows", "n_columns"), [(60, 1), (900, 2), (1100, 7), (700, 40), (600, 130)])
@pytest.mark.parametrize("percent", [0.5, 3, 60])
def test_seeding_follows_the_textbook(n_rows, n_columns, percent):
    rng = np.random.default_rng(n_rows)
    rows = rng.normal(6 * rng.normal(size=(5, n_columns))[rng.integers(5, size=n_rows)])
    dc = textbook.cutoff(rows, percent)
    expected = textbook.densities(rows, dc)

    found = density_of(rows, percent)

    assert found.cutoff == pytest.approx(dc, rel=1e-11)
    assert_allclose(found.density, expected, rtol=1e-9, atol=1e-11)
    # By their densities, as either row of an isolated pair may be its core.
    assert_allclose(expected[found.cores("components")], expected[textbook.component_cores(rows, dc)])
    assert_allclose(expected[found.cores("peaks")], expected[textbook.peak_cores(rows, dc)])


def test_distances_to_denser_rows_follow_the_textbook():
    rows = np.random.default_rng(0).random((700, 3))

    found = density_of(rows)

    assert_allclose(found.distance_to_denser, textbook.distances_to_denser(rows, found.cutoff))


@given(st.integers(0, 999), st.integers(3, 400), st.integers(2, 30), st.floats(0.01, 99.9))
def test_the_cutoff_is_exact_among_ties_and_repeats(seed, n_rows, n_levels, percent):
    rows = np.random.default_rng(seed).integers(n_levels, size=(n_rows, 2)).astype(float)
    rows[0] = -1
    dc = textbook.cutoff(rows, percent)

    found = density_of(rows, percent)

    assert found.cutoff == pytest.approx(dc, rel=1e-12)
    assert len(found.cores("components")) == len(textbook.component_cores(rows, dc))


@pytest.mark.parametrize("factor", [0.01, 100])
def test_a_bracket_that_misses_is_widened(monkeypatch, factor):
    rows, sample = datasets.three_blobs()[0], density_peaks._sample_squares
    monkeypatch.setattr(density_peaks, "_sample_squares", lambda *given: factor * sample(*given))

    assert density_of(rows).cutoff == pytest.approx(textbook.cutoff(rows, 3))


@given(st.integers(0, 999), st.sampled_from([0.5, 3, 20]))
def test_whole_weights_count_as_repeats(seed, percent):
    rng = np.random.default_rng(seed)
    rows, counts = rng.normal(size=(40, 2)), rng.integers(1, 4, size=40)

    weighted = density_of(rows, percent, counts.astype(float))
    repeated = density_of(np.repeat(rows, counts, axis=0), percent)

    assert weighted.cutoff == pytest.approx(repeated.cutoff)
    assert_allclose(np.repeat(weighted.density, counts), repeated.density, atol=1e-10)
    assert_array_equal(np.repeat(weighted.is_border, counts), repeated.is_border)
    assert len(weighted.cores("peaks")) == len(repeated.cores("peaks"))


def test_equal_fractional_weights_change_nothing():
    rows = datasets.three_blobs()[0]

    assert density_of(rows, weights=np.full(150, 1 / 150)).cutoff == density_of(rows).cutoff


@pytest.mark.parametrize("seeding", ["components", "peaks"])
def test_repeated_rows_have_one_core_each(seeding):
    assert len(density_of(datasets.three_repeated_rows()).cores(seeding)) == 3
    assert len(density_of(np.ones((20, 2))).cores(seeding)) == 1


@pytest.mark.parametrize("change", [lambda x: x + 1e8, lambda x: x * 1e-10, lambda x: x * 0.1, csr_array])
def test_offsets_units_and_storage_change_nothing_even_among_ties(change):
    rows = np.round(2 * datasets.three_blobs(200)[0])

    plain, changed = density_of(rows), density_of(change(rows))

    assert_allclose(changed.density, plain.density, atol=1e-9)
    assert_array_equal(changed.is_border, plain.is_border)
    assert len(changed.cores("components")) == len(plain.cores("components"))


def test_a_start_beyond_the_cores_takes_different_rows():
    rows = np.repeat(np.random.default_rng(0).normal(size=(12, 2)), 2, axis=0)

    assert pdist(density_of(rows, percent=40).start("components", 12)).min() > 0


def test_threads_change_no_bit():
    rows = datasets.three_blobs(1000)[0]
    with threadpool_limits(1):
        alone = density_of(rows)
    with threadpool_limits(2):
        together = density_of(rows)

    assert alone.cutoff == together.cutoff
    assert_array_equal(alone.density, together.density)


@pytest.mark.parametrize("rounding", [np.asarray, np.sign])
def test_memory_stays_far_below_the_distance_matrix(rounding):
    rows = rounding(np.random.default_rng(0).normal(size=(10_000, 6)))
    density_of(rows[:300]).cores("peaks")
    tracemalloc.start()
    density_of(rows).cores("peaks")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 40e6  # the condensed matrix takes 400 MB
