"""An array that is too large to copy is streamed, and a result never follows a later edit."""

import pickle

import numpy as np
import pytest

import whichk


@pytest.mark.parametrize("order", "CF")
def test_an_edit_changes_nothing_or_is_refused(monkeypatch, stream_from_now, tmp_path, order):
    rng = np.random.default_rng(0)
    values = np.asarray(rng.normal(size=(9000, 4)) + 9 * rng.integers(3, size=(9000, 1)), np.float32, order)
    copied = whichk.find_k(values, k=3, sample=500)
    stream_from_now()
    monkeypatch.setattr("whichk._io.formats.COPIED_BYTES", 0)
    result = whichk.find_k(values, k=3, sample=500)
    pickle.loads(pickle.dumps(result)).to_labels(tmp_path / "before.csv")

    values[[5000, 5001]] = values[[5001, 5000]]

    assert np.array_equal(result.labels, copied.labels)
    for ours, theirs in zip(result.clusters, copied.clusters, strict=True):
        assert ours["mean"] == pytest.approx(theirs["mean"])
    with pytest.raises(whichk.DataError, match="has changed since"):
        result.to_labels(tmp_path / "after.csv")
    assert not (tmp_path / "after.csv").exists()
