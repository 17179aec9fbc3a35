"""What the default method answers, through `find_k`."""

import numpy as np
import pytest
from sklearn.datasets import load_iris, load_wine, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

import whichk
from tests.datasets import around, grid_of_blobs, ten_wide_blobs, three_blobs


def stacked(*clusters):
    return np.vstack(clusters), np.repeat(np.arange(len(clusters)), [len(cluster) for cluster in clusters])


def disc(rng, rows, radius=1.0):
    angles, radii = rng.uniform(0, 2 * np.pi, rows), radius * np.sqrt(rng.random(rows))
    return radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]


def ring(rng, rows, radius, thickness):
    angles = rng.uniform(0, 2 * np.pi, rows)
    return radius * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, thickness, (rows, 2))


def moons(rng):
    return make_moons(400, noise=0.06, random_state=0)


def circles(rng):
    return make_circles(500, noise=0.05, factor=0.4, random_state=0)


def moons_in_twenty_columns(rng):
    points, labels = make_moons(600, noise=0.05, random_state=0)
    return np.c_[points, rng.normal(0, 0.08, (600, 18))] @ np.linalg.qr(rng.normal(size=(20, 20)))[0], labels


def tight_groups_in_a_ring(rng):
    return stacked(ring(rng, 400, 1, 0.04), *(rng.normal([x, 0], 0.05, (80, 2)) for x in (-0.3, 0.3)))


def disc_in_a_close_ring(rng):
    points = disc(rng, 2000)
    radii = np.linalg.norm(points, axis=1)
    return stacked(points[radii < 0.55], points[radii > 0.61])


def discs_on_a_neck(rng):
    neck = rng.uniform([1, -0.12], [1.6, 0.12], (25, 2))
    return stacked(np.vstack([disc(rng, 550), neck]), disc(rng, 550) + np.array([2.6, 0]))


def long_bars(rng):
    turn = np.array([[1, 1], [-1, 1]])
    return stacked(*(rng.normal([0, level], [3, 0.1], (300, 2)) @ turn for level in range(4)))


def small_beside_large(rng):
    return stacked(rng.normal(size=(1500, 6)), rng.normal([7, 0, 0, 0, 0, 0], 1, (30, 6)))


def tight_group_in_a_cloud(rng):
    return stacked(rng.normal(size=(600, 3)), rng.normal(0.2, 0.07, (150, 3)))


def other_units(rng):
    points, labels = around(8 * np.eye(3, 4), 80)
    return points * [1e-3, 1, 10, 1e5], labels


def skewed(rng):
    points, labels = around(7 * np.eye(4, 5), 100)
    return np.exp(points / 2), labels


def hundred_and_twenty_blobs(rng):
    return grid_of_blobs(12, 10, rows_each=25)


def wide(rng):
    return ten_wide_blobs()


def one_column(rng):
    return around(np.array([[0.0], [7], [14]]), 80)


def five_rows_each(rng):
    return around(np.array([[0.0, 0], [40, 0], [0, 40]]), 5)


@pytest.mark.parametrize(
    "draw",
    [
        moons,
        circles,
        moons_in_twenty_columns,
        tight_groups_in_a_ring,
        disc_in_a_close_ring,
        discs_on_a_neck,
        long_bars,
        small_beside_large,
        tight_group_in_a_cloud,
        other_units,
        skewed,
        hundred_and_twenty_blobs,
        wide,
        one_column,
        five_rows_each,
    ],
)
def test_finds_the_clusters(draw):
    points, labels = draw(np.random.default_rng(0))

    result = whichk.find_k(points)

    assert result.k == labels.max() + 1
    assert adjusted_rand_score(labels, result.labels) > 0.9


def test_a_grid_too_close_for_any_one_valley_is_found():
    points, _ = around(3.3 * np.indices((4, 4)).reshape(2, -1).T, 150)

    result = whichk.find_k(points)

    assert result.k == 16
    assert not any(border.apart for border in result.evidence.borders)


def likert(rng):
    shared = rng.normal(size=(1500, 1))
    return np.clip(np.round(3 + 0.9 * shared + 0.4 * rng.normal(size=(1500, 10))), 1, 5)


NO_CLUSTERS = {
    "Gaussian": lambda rng: rng.normal(size=(500, 3)),
    "uniform": lambda rng: rng.random((800, 2)),
    "uniform, with rows enough to show any ripple": lambda rng: rng.random((20_000, 4)),
    "lognormal": lambda rng: rng.lognormal(size=(500, 5)),
    "heavy-tailed": lambda rng: rng.standard_t(2, (500, 4)),
    "wide": lambda rng: rng.normal(size=(40, 384)),
    "correlated Likert": likert,
    "counts": lambda rng: rng.poisson(2, (600, 3)),
    "zero-inflated": lambda rng: rng.exponential(size=(600, 3)) * (rng.random((600, 3)) > 0.4),
    "repeated rows": lambda rng: np.repeat(rng.normal(size=(60, 4)), 8, axis=0),
    "repeated values": lambda rng: np.repeat(rng.normal(size=(60, 1)), 8, axis=0),
    "one ring": lambda rng: ring(rng, 500, 1, 0.08),
    "a grid of points": lambda rng: np.indices((20, 20)).reshape(2, -1).T,
}


@pytest.mark.parametrize("kind", NO_CLUSTERS)
def test_says_one_where_there_are_no_clusters(kind):
    result = whichk.find_k(NO_CLUSTERS[kind](np.random.default_rng(0)))

    assert result.k == 1
    assert 2 <= result.segmentation <= 8
    assert np.mean(result.labels == 0) > 0.97


def test_rows_that_are_clumpy_at_every_scale_give_the_groups_that_do_not_touch():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(3, 2500, 2)).cumsum(axis=1) + np.array([[[0, 0]], [[400, 0]], [[0, 400]]])

    result = whichk.find_k(walks.reshape(-1, 2))

    assert result.k == 3


def test_plain_blobs_are_clear_round_and_apart():
    result = whichk.find_k(three_blobs()[0])

    assert (result.k, result.verdict, result.round) == (3, "clear", True)
    assert len(result.evidence.borders) >= 2
    assert all(border.apart and border.strength >= 1 for border in result.evidence.borders)


def test_curves_are_not_round():
    assert whichk.find_k(moons(None)[0]).round is False


def test_only_the_close_pair_overlaps():
    points, _ = around(np.array([[0.0, 0], [3.8, 0], [20, 0]]), 400)

    result = whichk.find_k(points)

    overlapping = [{border.first, border.second} for border in result.evidence.borders if not border.apart]
    assert overlapping == [set(result.predict([[0, 0], [3.8, 0]]))]


def test_a_borders_histogram_shows_both_humps_and_the_cut_between():
    border = whichk.find_k(around(np.array([[0.0, 0], [9, 0]]), 200)[0]).evidence.borders[0]

    peaks = border.edges[border.counts.argmax(axis=1)]
    assert peaks[0] < border.cut < peaks[1]
    assert border.counts.sum(axis=1) == pytest.approx([200, 200], abs=6)


def test_background_noise_is_no_cluster_and_gets_no_label():
    rng = np.random.default_rng(0)
    points, labels = around(np.array([[0.0, 0], [20, 0], [0, 20], [20, 20]]), 200)

    result = whichk.find_k(np.vstack([points, rng.uniform(-10, 30, (200, 2))]))

    assert result.k == 4
    assert adjusted_rand_score(labels, result.labels[:800]) > 0.98
    assert np.mean(result.labels[800:] == -1) > 0.75


@pytest.mark.parametrize("seed", range(4))
def test_an_empty_corner_full_of_noise_is_no_cluster(seed):
    points, _ = around(10 * np.eye(5), 150, seed)

    assert whichk.find_k(np.vstack([points, np.random.default_rng(seed).uniform(-5, 15, (250, 5))])).k == 5


def test_heavy_tails_keep_their_labels():
    rng = np.random.default_rng(0)
    points = np.repeat(15 * np.eye(3), 300, axis=0) + rng.standard_t(4, (900, 3))

    assert np.mean(whichk.find_k(points).labels == -1) < 0.02


@pytest.mark.parametrize("load", [load_wine, load_iris])
def test_wine_and_iris_on_ten_seeds(load):
    assert {whichk.find_k(load().data, rng=seed).k for seed in range(10)} == {3}


@pytest.mark.parametrize(
    ("file", "ignore", "k"),
    [
        ("penguins.csv", None, 3),
        ("faithful.dat", None, 2),
        ("seeds_dataset.txt", None, 3),
        ("Mall_Customers.csv", "Age", 5),
        ("Mall_Customers.csv", None, 6),
    ],
)
def test_real_files_on_ten_seeds(shared, file, ignore, k):
    assert {whichk.find_k(shared / "files" / file, ignore=ignore, rng=seed).k for seed in range(10)} == {k}


@pytest.mark.parametrize(
    ("file", "accepted"),
    [
        ("inputs/rounding-heaps.csv", {1}),
        ("inputs/zero-group.csv", {2}),
        ("real/salmon.csv", {2}),
        ("real/crabs.csv", {2, 4}),
    ],
)
def test_heaps_zeros_and_specimens(shared, file, accepted):
    assert whichk.find_k(shared / file).k in accepted


@pytest.mark.parametrize("name", ["mnist", "coil20"])
def test_images_agree_with_their_classes(shared, name):
    arrays = np.load(shared / "real" / f"{name}.npz")

    assert adjusted_rand_score(arrays["labels"][0], whichk.find_k(arrays["X"]).labels) > 0.6


@pytest.mark.parametrize("rows", [[0, 1, 2, 3, 4], [0, 1, 2, 500, 501], [0, 0, 0, 9, 9], [7, 7, 7, 7, 7.5]])
def test_five_rows_are_never_clear(rows):
    assert whichk.find_k(np.c_[rows, np.square(rows)]).verdict != "clear"
