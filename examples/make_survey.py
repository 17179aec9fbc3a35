"""Writes survey.csv: 400 made-up answers about travel, from three kinds of people, as a survey tool saves them."""

import csv
from pathlib import Path

import numpy as np

SCALE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
ITEMS = [
    "I enjoy driving",
    "Parking is easy",
    "Buses are reliable",
    "Fares are fair",
    "Cycling feels safe",
    "I like to walk",
]
# People, their mean answer to each item, and the share who would back a road toll.
KINDS = [
    (180, (4.5, 4.0, 1.8, 2.0, 1.8, 2.2), 0.15),
    (130, (2.0, 1.8, 4.3, 4.2, 2.0, 3.0), 0.55),
    (90, (1.8, 2.6, 2.2, 2.4, 4.5, 4.6), 0.8),
]


def main() -> None:
    rng = np.random.default_rng(3)
    rows = []
    for count, means, backers in KINDS:
        for values in rng.normal(means, 0.65, (count, len(ITEMS))):
            answers = [
                "Don't know" if rng.random() < 0.02 else SCALE[int(np.clip(round(v), 1, 5)) - 1]
                for v in values
            ]
            toll, sex = "yes" if rng.random() < backers else "no", rng.choice(["female", "male"])
            rows.append(
                [round(rng.lognormal(5.5, 0.6)), *answers, toll, sex, f"{rng.lognormal(-0.08, 0.4):.3f}"]
            )
    with Path(__file__).with_name("survey.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["respondent", "Duration (in seconds)", *ITEMS, "backs_toll", "sex", "weight"])
        writer.writerows([number, *rows[i]] for number, i in enumerate(rng.permutation(len(rows)), 1))


if __name__ == "__main__":
    main()
