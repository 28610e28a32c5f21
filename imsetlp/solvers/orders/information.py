"""The entropy cuts' part of the order search's bound.

Once a set S is placed, the other variables' families hold at most the information of all
variables less that of S, which is minus the logarithm of its determinant.
"""

import math
from typing import NamedTuple

import numpy as np

from imsetlp.base.arrays import Floats, Ints
from imsetlp.native.kernels import kernel
from imsetlp.native.lanes import LANES, subtract_products
from imsetlp.scores.families import Families
from imsetlp.solvers import effort
from imsetlp.solvers.bounds.dual import Dual

# A product of this many pivots is far from the least float.
PIVOTS_PER_LOGARITHM = 32


class Information(NamedTuple):
    """What the cuts charge each family, and their weighted `limit`.

    `matrices[g, :, :, l]` is that of cut g · LANES + l, so that a processor factorises several at
    once, and `weights[g, l]` is its weight for each unit of information.
    """

    charges: Floats
    limit: float
    matrices: Floats
    weights: Floats

    @classmethod
    def of(cls, problem: Families, dual: Dual) -> "Information":
        cuts, weights, n = dual.entropies, dual.entropy_weights, problem.n
        padding = -cuts.size % LANES
        matrices = np.concatenate((cuts.matrices, np.tile(np.eye(n), (padding, 1, 1))))
        return cls(
            cuts.charges(problem, np.arange(problem.size), weights),
            float(weights @ cuts.limits),
            np.ascontiguousarray(matrices.reshape(-1, LANES, n, n).transpose(0, 2, 3, 1)),
            np.pad(weights * cuts.scales, (0, padding)).reshape(-1, LANES),
        )

    def refunds(self, left: Ints) -> Floats:
        """Return the most that the variables `left` in each state can be charged."""
        refunds = np.full(len(left), self.limit)
        for matrices, weights in zip(self.matrices, self.weights, strict=True):
            _add_log_determinants(matrices, weights, left, refunds)
        return refunds

    def work(self, left: Ints) -> float:
        """Estimate the microseconds that `refunds` took. A layer's states are all of one size."""
        placed = self.matrices.shape[1] - int(np.bitwise_count(left[0].view(np.uint64)).sum())
        return effort.determinants(len(self.weights) * len(left), placed)


@kernel(error_model="numpy", fastmath={"contract"})
def _add_log_determinants(matrices: Floats, weights: Floats, left: Ints, sums: Floats) -> None:
    n = len(matrices)
    placed, lower = np.empty(n, np.int64), np.empty((n, n, LANES))
    scaled, inverses = np.empty((n, LANES)), np.empty((n, LANES))
    product = np.empty(LANES)
    for state in range(len(left)):
        size = 0
        for v in range(n):
            placed[size] = v
            size += 1 - (left[state, v >> 6] >> (v & 63) & 1)
        for a in range(size):
            if a % PIVOTS_PER_LOGARITHM == 0:
                for lane in range(LANES):
                    product[lane] = 1.0
            for b in range(a + 1):
                entry = (placed[a] * n + placed[b]) * LANES
                subtract_products(scaled, b, matrices, entry, lower, b * n * LANES)
                for lane in range(LANES):
                    if b == a:
                        inverses[a, lane] = 1 / scaled[a, lane]
                        product[lane] *= scaled[a, lane]
                    else:
                        lower[a, b, lane] = scaled[b, lane] * inverses[b, lane]
            if a % PIVOTS_PER_LOGARITHM == PIVOTS_PER_LOGARITHM - 1 or a == size - 1:
                for lane in range(LANES):
                    sums[state] += weights[lane] * math.log(product[lane])
