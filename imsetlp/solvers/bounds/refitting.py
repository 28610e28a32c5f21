"""Violated entropy cuts: fit the best network to the data, then refit that matrix to the point."""

import numpy as np

from imsetlp.base.arrays import Floats, Ints
from imsetlp.scores.families import Families
from imsetlp.solvers.bounds.entropies import Entropies, refit

# The refits after which the matrix is tried. Early ones give cuts that run along the objective,
# and late ones give deeper cuts, close to those of a matroid of high rank.
TRIED_AFTER = (1, 4, 16, 32)
LEAST_VIOLATION = 1e-3
# No variable is explained more closely than this, so that rounding costs a bound next to nothing.
LEAST_RESIDUAL = 1e-6
RIDGE = 100 * LEAST_RESIDUAL


def violated_entropies(
    support: Families, problem: Families, network: Ints, correlations: Floats
) -> tuple[Entropies, int]:
    """Return cuts that the point violates, and the number of refits that it took.

    The data's `correlations` only guide the search, as every matrix gives a valid cut.
    """
    ridge, found = RIDGE * np.eye(problem.n), []
    dag = Families(
        problem.starts,
        problem.children[network],
        problem.parents[network],
        np.ones(problem.n),
        network,
    )
    fitted = np.linalg.inv(refit(_standardised(correlations + ridge), dag)[1])
    matrix = _standardised(_standardised(fitted) + ridge)
    for refits in range(TRIED_AFTER[-1] + 1):
        information, precision = refit(matrix, support)
        covariances = np.linalg.inv(precision + LEAST_RESIDUAL * ridge)  # a cycle may be singular
        inflations = np.diagonal(precision) * np.diagonal(covariances)
        is_last = not ((inflations > 0) & (inflations < 1 / LEAST_RESIDUAL)).all()
        if is_last or refits in TRIED_AFTER:
            cut = Entropies.of(matrix, problem.parents.shape[1])
            if cut.scales[0] * information > cut.limits[0] + LEAST_VIOLATION:
                found.append(cut)
        if is_last:
            break
        matrix = _standardised(covariances)
    return Entropies.none(problem.n).joined(*found), refits + 1


def _standardised(covariances: np.ndarray) -> Floats:
    """Return the correlations, exactly symmetric and with exact ones on the diagonal."""
    deviations = np.sqrt(np.diagonal(covariances))
    matrix = (covariances + covariances.T) / np.outer(2 * deviations, deviations)
    np.fill_diagonal(matrix, 1.0)
    return np.asarray(matrix)
