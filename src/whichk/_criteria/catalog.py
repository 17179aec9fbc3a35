"""Every criterion by name. The command's list and the table in the docs are made from this."""

from whichk._criteria import (
    cross_validation,
    elbow,
    fuzzy_indices,
    gap,
    likelihood,
    pair_indices,
    resampling,
    scatter_indices,
    thumb,
)
from whichk._criteria.criterion import Criterion

CATALOG: dict[str, Criterion] = {
    criterion.name: criterion
    for criterion in (
        thumb.THUMB,
        elbow.ELBOW,
        cross_validation.CV,
        gap.GAP,
        pair_indices.SILHOUETTE,
        scatter_indices.CALINSKI_HARABASZ,
        scatter_indices.DAVIES_BOULDIN,
        pair_indices.DUNN,
        pair_indices.C_INDEX,
        pair_indices.POINT_BISERIAL,
        scatter_indices.HARTIGAN,
        scatter_indices.KRZANOWSKI_LAI,
        scatter_indices.PBM,
        scatter_indices.JUMP,
        likelihood.BIC,
        likelihood.ICL,
        resampling.PREDICTION_STRENGTH,
        cross_validation.GABRIEL,
        resampling.STABILITY,
        fuzzy_indices.PARTITION_COEFFICIENT,
        fuzzy_indices.MODIFIED_PARTITION_COEFFICIENT,
        fuzzy_indices.PARTITION_ENTROPY,
        fuzzy_indices.FUKUYAMA_SUGENO,
        pair_indices.FUZZY_SILHOUETTE,
        fuzzy_indices.XIE_BENI,
        fuzzy_indices.BENSAID,
        fuzzy_indices.KWON,
        fuzzy_indices.REN,
    )
}
