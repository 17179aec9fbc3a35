"""Generated tables, and ways to look inside a model's file."""

import json
import zipfile

import numpy as np
import polars as pl

SCALE = np.array(["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"])


def people(n, seed=0, gaps=0.03):
    """Three groups that differ in skewed and plain numbers, and in a category."""
    rng = np.random.default_rng(seed)
    group = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    height = np.where(rng.random(n) < gaps, np.nan, rng.normal(150 + 18 * group, 3))
    columns = {
        "customer_id": [f"ID{seed}-{row:05}" for row in range(n)],
        "height": height,
        "income": rng.lognormal(10 + group % 2 * 1.5, 0.25),
        "score": rng.normal(8.0 * (group == 2), 1),
        "plan": np.array(["free", "plus", 'it\'s "pro"'])[np.where(rng.random(n) < 0.9, group, 0)],
    }
    return pl.DataFrame(columns, nan_to_null=True)


def survey(n, seed=0):
    rng = np.random.default_rng(seed)
    means = np.array([[0, 0, 4, 4, 0, 4], [4, 4, 0, 0, 0, 4], [4, 0, 4, 0, 4, 0]])[rng.integers(3, size=n)]
    answers = SCALE[(means + rng.normal(0, 0.8, means.shape)).round().clip(0, 4).astype(int)]
    answers[rng.random(answers.shape) < 0.03] = "Don't know"
    return pl.DataFrame({f"question {j}": column for j, column in enumerate(answers.T)})


def categories(n, seed=0):
    rng = np.random.default_rng(seed)
    codes = np.where(rng.random((n, 7)) < 0.8, rng.integers(3, size=(n, 1)), rng.integers(3, size=(n, 7)))
    return pl.DataFrame(
        {f"choice {j}": np.array(["red", "green", "blue"])[own] for j, own in enumerate(codes.T)}
    )


def trips(n, seed=0):
    """Places on the whole globe, and hours round midnight."""
    rng = np.random.default_rng(seed)
    lat, lon, hour = rng.normal(
        np.array([[-17, 180, 0], [50, 10, 12], [10, -70, 6]])[rng.integers(3, size=n)]
    ).T
    return pl.DataFrame({"lat": lat, "lon": (lon + 180) % 360 - 180, "hour": hour % 24})


def members(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json")), archive.read("numbers.bin")


def rewritten(path, document, numbers):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", json.dumps(document))
        archive.writestr("numbers.bin", numbers)
    return path
