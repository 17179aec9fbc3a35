import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from scipy import stats

import whichk
from tests.answers import answer, campaign
from tests.report.cards import text_of

FRAME, LABELS = campaign()


def outcomes(frame=FRAME, labels=LABELS, **reading):
    return [cluster["outcomes"] for cluster in answer(frame, labels, reading=reading).clusters]


@pytest.mark.parametrize("words", [(0, 1), ("no", "yes"), ("N", "Y"), (False, True)])
def test_a_yes_or_no_outcome_is_a_rate_with_wilsons_interval_and_a_lift(words):
    hits = FRAME["Response"].to_numpy()
    frame = FRAME.drop("Response").with_columns(churned=np.array(words)[hits])

    for cluster, found in enumerate(outcomes(frame, outcome=["churned"])):
        own = hits[cluster == LABELS]
        interval = stats.binomtest(int(own.sum()), len(own)).proportion_ci(method="wilson")
        assert found["churned"] == {
            "mean": pytest.approx(own.mean()),
            "interval": pytest.approx(list(interval)),
            "lift": pytest.approx(own.mean() / hits.mean()),
        }


def test_a_number_has_students_interval_over_its_known_cells():
    spend = np.random.default_rng(0).normal(50 + LABELS, 9)
    spend[::7] = np.nan

    found = outcomes(FRAME.with_columns(spend=spend), outcome=["spend"])[2]["spend"]

    own = spend[(LABELS == 2) & ~np.isnan(spend)]
    assert found["interval"] == pytest.approx(list(stats.ttest_1samp(own, 0).confidence_interval()))
    assert found["lift"] == pytest.approx(own.mean() / np.nanmean(spend))


def test_several_values_get_shares_and_two_the_rate_of_the_rarer():
    frame = FRAME.with_columns(status=pl.col("Response").replace_strict({0: "Stayed", 1: "Left"}))

    found = outcomes(frame, outcome=["colour", "status"])[1]

    colours = frame["colour"].to_numpy()[LABELS == 1]
    assert {level: each["mean"] for level, each in found["colour"]["shares"].items()} == pytest.approx(
        {level: np.mean(colours == level) for level in ("red", "green", "blue")}
    )
    assert (found["status"]["value"], found["status"]["mean"]) == ("Left", found["Response"]["mean"])


@pytest.mark.parametrize("column", ["Response", "newsletter"])
def test_weights_count_in_a_rate_and_by_their_effective_size_in_its_interval(column):
    weights = np.random.default_rng(0).lognormal(0, 0.5, len(LABELS))

    found, scaled = (outcomes(outcome=[column], weights=factor * weights)[0][column] for factor in (1, 1000))

    own, hits = weights[LABELS == 0], FRAME[column].cast(str).is_in(["1", "yes"]).to_numpy()[LABELS == 0]
    rate, size = np.average(hits, weights=own), own.sum() ** 2 / np.square(own).sum()
    ends = np.array(found["interval"])  # are the rates at which the score is just significant
    assert found["mean"] == pytest.approx(rate)
    assert (ends - rate) / np.sqrt(ends * (1 - ends) / size) == pytest.approx([-1.96, 1.96], abs=1e-3)
    assert scaled["interval"] == pytest.approx(found["interval"])


def test_a_response_that_nobody_named_gets_rates_and_no_agreement_index():
    result = answer(FRAME, LABELS)
    rates = FRAME["Response"].to_numpy()[LABELS == 1].mean(), FRAME["Response"].mean()

    page, text = result.to_html(), str(result)

    header = text_of(page[page.index("<header") : page.index("</header>")])
    assert (
        f"highest in “{result.clusters[1]['name']}” ({rates[0]:.0%}, against {rates[1]:.0%} overall)"
        in header
    )
    assert f"{rates[0] / rates[1]:.1f}×" in text
    assert not any(
        said in text + text_of(page.partition("<body")[2]) for said in ("Rand", "not match", "Response = 0")
    )


def test_columns_that_were_set_aside_are_shown_only_where_they_differ_and_years_as_a_number():
    found = outcomes()[2]

    assert set(found) == {"Response", "newsletter", "plan", "Year_Birth"}
    assert found["Year_Birth"]["mean"] == pytest.approx(FRAME["Year_Birth"].to_numpy()[LABELS == 2].mean())
    assert found["Year_Birth"]["lift"] is None


def test_unrelated_columns_are_seldom_said_to_differ():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [300, 90, 10])
    kinds = {f"kind {j}": rng.choice(list("abcd"), 400, p=[0.6, 0.3, 0.08, 0.02]) for j in range(60)}
    skewed = {f"spend {j}": rng.lognormal(0, 0.7, 400) for j in range(60)}
    frame = pl.DataFrame({"x": rng.normal(9.0 * labels), **kinds, **skewed})

    assert len(outcomes(frame, labels, ignore=[*kinds, *skewed])[0]) <= 4


def test_an_outcome_is_never_clustered_on_nor_a_trait():
    result = whichk.find_k(FRAME, "elbow", k=3, outcome=["Income (k$)", "newsletter"])
    model = whichk.AutoCluster("elbow", k=3, outcome=["Income (k$)", "newsletter"]).fit(FRAME)

    told = {line["column"] for cluster in result.clusters for line in cluster["differences"]}
    assert not {"Income (k$)", "newsletter"} & {*told, *result.to_dict()["columns"]["used"]}
    assert model.result_.clusters == result.clusters


def test_an_outcome_with_too_many_values_gets_a_note():
    assert (
        "'customer_id' has no value" in answer(FRAME, LABELS, reading={"outcome": ["customer_id"]}).notes[-1]
    )


@pytest.mark.parametrize("store", ["file", "dask"])
def test_a_streamed_table_has_the_outcomes_of_all_its_rows(store, tmp_path, stream_from_now):
    frame = campaign(6000)[0].with_columns(w=np.random.default_rng(0).lognormal(0, 1, 6000))
    # Its spelling changes on the way.
    frame = pl.concat([frame[:4000], frame[4000:].with_columns(pl.col("newsletter").str.to_uppercase())])
    options = {
        "method": "elbow",
        "k": 3,
        "sample": 500,
        "outcome": ["Response", "newsletter"],
        "weights": "w",
    }
    frame.write_parquet(path := tmp_path / "rows.parquet", row_group_size=1000)
    stream_from_now()

    with dask.config.set(scheduler="threads"):
        result = whichk.find_k(path if store == "file" else dd.from_pandas(frame.to_pandas(), 4), **options)
        clusters, labels = result.clusters, np.asarray(result.labels)

    assert not result._labelling.store.holds_every_row
    for cluster in clusters:
        own = frame.filter(labels == cluster["cluster"])
        hits = {"Response": own["Response"], "newsletter": own["newsletter"].is_in(["yes", "YES"])}
        for column, values in hits.items():
            assert cluster["outcomes"][column]["mean"] == pytest.approx(np.average(values, weights=own["w"]))


def test_heavy_rows_do_not_count_twice_in_the_medians_of_a_streamed_table(tmp_path, stream_from_now):
    values = np.random.default_rng(0).random((20_000, 2)) + np.repeat([0, 5], 10_000)[:, None]
    frame = pl.DataFrame({"x": values[:, 0], "y": values[:, 1], "w": values[:, 0] % 1})
    frame.write_parquet(path := tmp_path / "rows.parquet", row_group_size=4000)
    stream_from_now()

    clusters = whichk.find_k(path, "elbow", k=2, weights="w", sample=4000).clusters

    assert [cluster["median"]["x"] % 1 for cluster in clusters] == pytest.approx([0.5**0.5] * 2, abs=0.025)


def test_segments_are_those_of_their_labels_file_even_where_a_sample_chose_them():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"x": rng.normal(size=3000), "y": rng.normal(size=3000), "won": rng.random(3000) < 0.3}
    )

    result = whichk.find_k(frame, outcome="won", sample=400)

    assert result.to_dict()["segmentation"]["segments"] == result.at(result.segmentation).clusters
