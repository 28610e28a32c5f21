"""Lagrangian bounds. Every proof rests on these sums, never on a solver's own tolerances."""

from dataclasses import dataclass

import numpy as np

from imsetlp.base.arrays import Bools, Floats
from imsetlp.scores.families import Families
from imsetlp.solvers import effort
from imsetlp.solvers.bounds.entropies import Entropies
from imsetlp.solvers.bounds.polymatroids import Cuts, charged_costs, cut_limits, no_cuts


@dataclass(frozen=True)
class Dual:
    """A lower bound from any weights on cuts, and the least that each family adds to it.

    `cuts` and `weights` alone are a valid dual too, though a poor one if it leaned on `entropies`.
    """

    bound: float
    reduced: Floats
    cuts: Cuts
    weights: Floats
    entropies: Entropies
    entropy_weights: Floats

    @classmethod
    def trivial(cls, problem: Families) -> "Dual":
        return cls(
            0.0,
            problem.values,
            no_cuts(problem.n),
            np.zeros(0),
            Entropies.none(problem.n),
            np.zeros(0),
        )

    @classmethod
    def of(
        cls,
        problem: Families,
        alive: Bools,
        cuts: Cuts,
        weights: Floats,
        constant: float = 0.0,
        entropies: tuple[Entropies, Floats] | None = None,
    ) -> "Dual":
        """Return the bound on networks made of `alive` families."""
        cuts, weights = cuts[weights > 0], weights[weights > 0]
        reduced = charged_costs(problem, alive, cuts, weights)
        dense, dense_weights = entropies or (Entropies.none(problem.n), np.zeros(0))
        if dense.size:
            dense, dense_weights = dense.take(dense_weights > 0), dense_weights[dense_weights > 0]
            reduced[alive] += dense.charges(problem, np.flatnonzero(alive), dense_weights)
            constant -= float(dense_weights @ dense.limits)
        least = np.minimum.reduceat(reduced, problem.starts[:-1])
        reduced -= np.where(least < np.inf, least, 0.0)[problem.children]
        bound = constant + float(least.sum() - weights @ cut_limits(cuts))
        return cls(bound, reduced, cuts, weights, dense, dense_weights)

    def useful(self, target: float) -> Bools:
        """Mark the families that can be in a network that costs less than `target`."""
        return self.reduced < target - self.bound

    def work(self, alive: Bools) -> float:
        """Estimate the microseconds that `of` took."""
        living = int(np.count_nonzero(alive))
        terms = np.count_nonzero(self.cuts) * (living / self.cuts.shape[1])
        return effort.pricing(len(alive), terms) + effort.informations(living * self.entropies.size)
