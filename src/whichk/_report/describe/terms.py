"""What a cluster's rows have and others lack: keywords of their texts, and markers among a matrix's columns."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from whichk._arrays import Floats, Ints
from whichk._io.words import SENTENCE_WORDS, UNSPACED, count_words, terms
from whichk._labelling.tally import ratio
from whichk._preprocessing.table import Table
from whichk._report.evidence import ColumnUse, Medians, Share, Terms, Trait
from whichk._report.wording import name
from whichk._rows.means import FEWEST_ROWS

MOST_TERMS = 10
PROBED_ROWS, MOST_ANSWERS = 200, 60  # among so many rows, a closed question has no more different answers
READ_CHARACTERS = 1_500  # of each text: about as much as the sentence model reads
BEYOND_CHANCE = 3.0  # standard errors
ENDINGS = 4  # letters in the endings of two forms of a word, such as "charges" and "charging"
FULL_WORD = 6  # letters. In any language the shortest words are mostly grammar, so they count for less.
TELLING_LEAD = 0.2  # in the share that has a marker; with less, it is the amounts that differ


def text_columns(table: Table) -> list[str]:
    """Those that are clustered on or, failing any, those that hold sentences."""
    if used := [feature.name for feature in table.recipe.features if feature.embedder]:
        return used
    rows, found = np.arange(0, table.n_rows, 1 + table.n_rows // PROBED_ROWS), []
    for column in table.columns:
        if (column.kind == "text" and column.role != "id" and not column.mixed) or column.role == "category":
            texts = table.levels(column.name, rows).names
            is_open = len(texts) > (MOST_ANSWERS if column.role == "category" else 0)
            found += [column.name] * (is_open and sum(map(count_words, texts)) > SENTENCE_WORDS * len(texts))
    return found


def texts_of(table: Table, columns: Sequence[str], rows: Ints) -> list[str]:
    cells = zip(*(table.texts(column, rows) for column in columns), strict=True)
    return [" / ".join(filter(None, own))[:READ_CHARACTERS] for own in cells] if columns else [""] * len(rows)


def keywords(texts: Sequence[str], labels: Ints, weights: Floats, k: int) -> Terms:
    """Class-based TF-IDF (Grootendorst 2022), in a form that needs no list of stop words.

    A word's frequency in a cluster is the share of its texts that have it. In the inverse frequency, another
    cluster counts as far as it has the word as often, so what all of them say scores 0.
    """
    by_text = [terms(text) for text in texts]
    words = sorted(set().union(*by_text), key=lambda word: (-len(word), word))  # the longer wins a tie
    positions, lengths = {word: j for j, word in enumerate(words)}, [*map(len, by_text)]
    columns = np.fromiter(map(positions.__getitem__, chain(*by_text)), np.int64)
    repeated = np.flatnonzero(np.bincount(columns) >= FEWEST_ROWS)  # a rarer word may name a person
    has = _sparse((np.ones(len(columns)), columns, np.cumsum([0, *lengths])), (len(texts), len(words)))
    own, others = _means(has[:, repeated], labels, weights, k)
    fullness = np.array(
        [1 if UNSPACED.match(words[j]) else min(len(words[j]) / FULL_WORD, 1) for j in repeated]
    )
    sizes, best = np.bincount(labels, minlength=k), []
    for c in range(k):
        overall = (sizes[c] * own[c] + (len(texts) - sizes[c]) * others[c]) / len(texts)
        variance = overall * (1 - overall) * (1 / max(sizes[c], 1) + 1 / max(len(texts) - sizes[c], 1))
        # A few texts can never be so far beyond chance; there, most of them must have the word.
        is_telling = own[c] - others[c] > np.minimum(BEYOND_CHANCE * np.sqrt(np.abs(variance)), 0.5)
        found = np.flatnonzero(is_telling if k > 1 else [])
        spread = np.minimum(own[:, found] / own[c, found], 1).sum(axis=0)
        scores = own[c, found] * np.log(k / spread) ** 2 * fullness[found]
        best.append(_unlike([words[j] for j in repeated[found[np.argsort(-scores, kind="stable")]]]))
    chosen = list(dict.fromkeys(chain(*best)))
    at = np.searchsorted(repeated, [positions[word] for word in chosen])
    return Terms(best, {word: (own[:, j], others[:, j]) for word, j in zip(chosen, at, strict=True)})


def _unlike(ranked: list[str]) -> list[str]:
    """The first few that are no other form or piece of an earlier one."""

    def is_akin(word: str, other: str) -> bool:
        if UNSPACED.match(word):
            return any(word[at : at + 2] in other for at in range(len(word) - 1))
        stem = sum(word[: at + 1] == other[: at + 1] for at in range(len(word)))
        return len(word) + len(other) - 2 * stem <= min(ENDINGS, stem - 1)

    kept: list[str] = []
    for word in islice(ranked, 20 * MOST_TERMS):
        kept += [word] * (len(kept) < MOST_TERMS and not any(is_akin(word, other) for other in kept))
    return kept


def markers(
    values: Any, names: Sequence[str], labels: Ints, weights: Floats, k: int
) -> tuple[Terms, list[tuple[Trait, ...]]]:
    """The columns whose mean is furthest above the other rows', by Cohen's d; and the same as traits."""
    values = _sparse(values if hasattr(values, "nnz") else np.nan_to_num(values))
    filled = np.unique(values.indices)  # hashed features have millions of empty columns
    values, sizes = values[:, filled], np.bincount(labels, minlength=k)[:, None]
    (own, others), squares, shares = (
        _means(each, labels, weights, k) for each in (values, values**2, values > 0)
    )
    variances = np.abs(squares[0] - own**2), np.abs(squares[1] - others**2)
    error = np.sqrt(ratio(variances[0], sizes) + ratio(variances[1], len(labels) - sizes))
    # Among thousands of columns, some lead by chance alone.
    is_telling = (own - others > np.sqrt(2 * np.log(2 * max(len(filled), 1))) * error) & (k > 1)
    effects = is_telling * (own - others) / np.sqrt(variances[0] + variances[1] + 1e-12 * squares[0] + 1e-300)
    # The best are those that other rows lack.
    effects *= TELLING_LEAD + np.maximum(shares[0] - shares[1], 0) * (1 - shares[1])
    best = [[j for j in np.argsort(-row, kind="stable")[:MOST_TERMS] if row[j] > 0] for row in effects]

    def trait(c: int, j: int) -> Trait:
        label, share = name(names[filled[j]]), Share(float(shares[0][c, j]), float(shares[1][c, j]), 0.0)
        told = Trait(ColumnUse(names[filled[j]], "used", "", "", "", label=label, topic=label), "high")
        if share.others > 1 - TELLING_LEAD or share.own - share.others < TELLING_LEAD * share.own:
            column = values[:, [j]].toarray()[:, 0]
            low, median, high = np.quantile(column[labels == c], [0.25, 0.5, 0.75]).tolist()
            usual = np.quantile(column, [0.05, 0.95])
            if median > (rest := float(np.median(column[labels != c]))):
                return told._replace(medians=Medians(median, rest, (low, high), (usual[0], usual[1])))
        return told._replace(is_flag=True, share=share)

    found = {names[filled[j]]: (shares[0][:, j], shares[1][:, j]) for j in chain(*best)}
    traits = [tuple(trait(c, j) for j in row[:4]) for c, row in enumerate(best)]
    return Terms([[names[filled[j]] for j in row] for row in best], found), traits


def _sparse(values: Any, shape: tuple[int, int] | None = None) -> Any:
    from scipy.sparse import csr_array

    return csr_array(values, shape)


def _means(values: Any, labels: Ints, weights: Floats, k: int) -> tuple[Floats, Floats]:
    """Clusters × columns: in each cluster, and in the other rows."""
    sums = (_sparse((weights, (labels, np.arange(len(labels)))), (k, len(labels))) @ values).toarray()
    masses = np.bincount(labels, weights, k)[:, None]
    return np.asarray(ratio(sums, masses)), ratio(sums.sum(axis=0) - sums, masses.sum() - masses)
