import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from whichk._rows.pairs import pairs_of


def assembled(pairs, kind="distances"):
    scratch, blocks = pairs.scratch(), range(len(pairs.blocks))
    return np.block([[getattr(pairs, kind)(a, b, scratch).copy() for b in blocks] for a in blocks])


def awkward_rows(n_columns, trouble):
    rows = np.random.default_rng(0).normal(size=(530, n_columns))
    rows[rows < 0] = 0
    rows[300:310] = rows[:10]
    rows[
        {"none": slice(0), "offset": slice(None), "far row": 20, "far group": slice(320, None)}[trouble]
    ] += 1e8
    return rows


@pytest.mark.parametrize("trouble", ["none", "offset", "far row", "far group"])
@pytest.mark.parametrize("n_columns", [1, 5, 17, 130])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_tiles_keep_their_digits_and_equal_rows_are_exactly_zero_apart(form, n_columns, trouble):
    rows = awkward_rows(n_columns, trouble)
    pairs, expected = pairs_of(form(rows)), cdist(rows, rows)

    assert_allclose(assembled(pairs), expected, rtol=1e-10, atol=0)
    assert_allclose(assembled(pairs, "squared"), expected**2, rtol=1e-10, atol=0)


@pytest.mark.parametrize("metric", ["cosine", "precomputed"])
def test_chosen_rows_under_other_metrics(metric):
    rng = np.random.default_rng(0)
    rows, chosen = rng.normal(size=(400, 20)), rng.permutation(400)[:300]
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    expected = cdist(rows, rows, "cosine")

    pairs = pairs_of(rows if metric == "cosine" else expected, metric, chosen)

    assert_allclose(assembled(pairs), expected[np.ix_(chosen, chosen)], atol=1e-14)
    first, second = np.arange(300), np.arange(300)[::-1].copy()
    assert_allclose(pairs.listed(first, second), assembled(pairs, "squared")[first, second])
