"""The shipped weights belong to the features that the code computes, and training can make new ones."""

import numpy as np
from numpy.testing import assert_allclose

import whichk
from benchmarks.battery import Case, save
from tests.datasets import around, three_blobs
from training.__main__ import main
from training.examples import fingerprint
from whichk._methods.auto import decision
from whichk._methods.auto.network import WEIGHTS, Networks, trained


def test_the_features_are_those_that_the_weights_were_trained_on():
    """If this fails, a feature was added, removed or changed: train again, as docs/default-method.md says."""
    with WEIGHTS.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        for name, computed in fingerprint(trained().border).items():
            if computed.dtype.kind == "U":
                assert stored[name].tolist() == computed.tolist()
            else:
                assert_allclose(stored[name], computed, atol=2e-3, err_msg=name)


def test_the_weights_take_under_a_megabyte():
    assert len(WEIGHTS.read_bytes()) < 1_000_000


def test_a_short_training_gives_weights_that_find_plain_clusters(tmp_path, monkeypatch):
    sets = (around(8 * np.eye(k, 4), 40, seed=k) for k in (2, 3, 4))
    save(
        (Case(f"set{y.max()}", "numeric", X, y[None] + 1, (y.max() + 1,)) for X, y in sets), tmp_path / "sets"
    )

    main([str(tmp_path / "sets"), "--tables", "120", "--jobs", "1", "--out", str(tmp_path / "weights.npz")])

    with (tmp_path / "weights.npz").open("rb") as file:
        networks = Networks.read(file)
    monkeypatch.setattr(decision, "trained", lambda: networks)
    assert not np.array_equal(networks.ranker.first, trained().ranker.first)
    assert whichk.find_k(three_blobs()[0]).k == 3
