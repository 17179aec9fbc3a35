"""The tables of Ren, Liu, Wang and Yi (2016)."""

import math

import pytest

from benchmarks import paper, published
from whichk import SAFCM, FuzzyCMeans, find_k


@pytest.fixture(params=["Iris", "Wine", "Seeds"])
def case(request):
    if request.param == "Seeds":
        return "Seeds", *published.seeds(request.getfixturevalue("shared") / "paper")
    return request.param, *(published.iris() if request.param == "Iris" else published.wine())


def test_table_2_the_ceilings(case):
    name, rows, _ = case
    by_root, by_affinity, *by_density = published.CEILINGS[name]

    assert [SAFCM(p, seeding="components").fit(rows).max_clusters_ for p in published.PERCENTS] == by_density
    assert SAFCM(max_clusters="sqrt").fit(rows).max_clusters_ == by_root
    assert abs(SAFCM(max_clusters="affinity").fit(rows).max_clusters_ - by_affinity) <= 2


def test_table_3_iterations_from_the_cores(case):
    name, rows, _ = case

    from_random_rows, from_cores = paper.iterations(rows, 3)

    assert abs(from_cores - published.ITERATIONS[name][1]) <= 2
    assert from_cores <= from_random_rows


def test_table_4_accuracy(case):
    name, rows, classes = case

    for labels in paper.fit_from_cores(rows, 3).labels, FuzzyCMeans(3, init="density").fit_predict(rows):
        assert round(published.accuracy(classes, labels), 2) == published.ACCURACY[name]


def test_table_5_the_chosen_c(case):
    name, rows, _ = case

    assert paper.chosen(rows) == paper.chosen(rows, m="auto") == published.CHOSEN[name]


def test_tables_6_to_8_the_indices(case):
    name, rows, _ = case

    scores = SAFCM(seeding="components").fit(rows).scores_

    assert list(scores["ren"]) == list(published.SCORES[name])
    for c, line in published.SCORES[name].items():
        expected = [math.nan if value is None else value for value in line]
        found = [scores[index][c] for index in published.INDICES]
        assert found == pytest.approx(expected, rel=0.001 if c <= 3 else 0.025, nan_ok=True)


def test_peaks_keep_the_published_choices(case):
    name, rows, _ = case
    xie_beni, _, kwon, ren = published.CHOSEN[name]

    criteria = find_k(rows, "safcm", scale=False).criteria

    assert [criteria[each].k for each in ("xie_beni", "kwon", "ren", "safcm")] == [xie_beni, kwon, ren, ren]


def test_sd1_has_more_clusters_than_the_traditional_search_can_find():
    rows, _ = published.sd1(0)

    assert SAFCM(seeding="components").fit(rows).n_clusters_ == 20
    assert SAFCM(seeding="random").fit(rows).max_clusters_ == 14


def test_peaks_part_the_touching_clusters_of_sd2():
    rows, _ = published.sd2(0)

    assert SAFCM(seeding="components").fit(rows).max_clusters_ < 4
    assert SAFCM(index="xie_beni").fit(rows).n_clusters_ == 4


def test_the_repeated_rows_of_subkdd_leave_a_cutoff(shared):
    rows, classes = published.subkdd(shared / "paper")

    assert SAFCM(max_clusters=2).fit(rows).cutoff_ > 0
    assert published.accuracy(classes, paper.fit_from_cores(rows, 6).labels) > 90


def test_the_command_prints_published_figures_beside_ours(capsys):
    paper.print_tables({"Iris": published.iris()})

    assert "| Iris | 2 / 2 | 9 / 9 | 2 / 2 | 2 / 2 |" in capsys.readouterr().out
