"""Finding cuts that a point violates. The point is its support: a problem with values as costs."""

from functools import cache

import numpy as np

from imsetlp.base.arrays import Floats, Ints
from imsetlp.native.chance import new_stream
from imsetlp.scores.families import Families
from imsetlp.solvers import effort
from imsetlp.solvers.bounds.cycles import find_cycles
from imsetlp.solvers.bounds.entropies import Entropies
from imsetlp.solvers.bounds.labelling import Attempts, search_labels
from imsetlp.solvers.bounds.polymatroids import (
    CLUSTER,
    ELEMENTS,
    FANO,
    LEAST_VIOLATION,
    RANK_2,
    Cuts,
    cut_limits,
    cut_rows,
    distinct,
    rank_tables,
)
from imsetlp.solvers.bounds.refitting import violated_entropies
from imsetlp.solvers.orders.placement import uses_of_parents

# The kinds that most often end up with weight. The rest are tried when these find few cuts.
USUAL_KINDS = np.array([CLUSTER, RANK_2, RANK_2, FANO])
FEW_PER_VARIABLE = 0.3
# Tabu steps without a better cut before a search gives up.
PATIENCE = 16


class Separator:
    """The searches for cuts. Its random numbers are its own, so runs repeat exactly."""

    def __init__(self, correlations: Floats | None = None) -> None:
        self._correlations = correlations
        self._stream = new_stream(0)
        self.work = 0.0

    def at_vertex(self, support: Families, spare: Cuts) -> Cuts:
        """Return a round of cuts for an LP: at least one if the point is a graph with a cycle."""
        most = support.n
        found = [self.cycles(support), _violated(spare, support)[:most]]
        seeds = np.unique(support.children[support.values < 1 - 1e-6]).astype(np.int64)

        def search(kinds: Ints) -> Cuts:
            tries = np.repeat(kinds, len(seeds)), np.tile(seeds, len(kinds))
            return self.polymatroids(support, *tries, PATIENCE)[:most]

        found.append(search(USUAL_KINDS))
        if sum(map(len, found)) < FEW_PER_VARIABLE * most:
            found.append(search(np.arange(len(rank_tables()))))
        return distinct(*found)

    def entropies(self, support: Families, problem: Families, network: Ints | None) -> Entropies:
        """Return violated entropy cuts near a network of the problem, if the data are at hand."""
        if self._correlations is None or network is None:
            return Entropies.none(support.n)
        found, refits = violated_entropies(support, problem, network, self._correlations)
        self.work += refits * effort.refit(support.n, support.size)
        return found

    def cycles(self, support: Families) -> Cuts:
        found = np.zeros((support.n, support.n + 2), np.uint8)
        self.work += effort.cycle_search(support.n)
        return found[: find_cycles(support, found)]

    def polymatroids(self, support: Families, kinds: Ints, seeds: Ints, patience: int) -> Cuts:
        """Grow a cut of `kinds[i]` from variable `seeds[i]`. Return the violated, best first."""
        found, merit = np.zeros((len(seeds), support.n + 2), np.uint8), np.zeros(len(seeds))
        attempts = Attempts(kinds, seeds, found, merit)
        uses, tables = uses_of_parents(support), _extended_ranks()
        visited = search_labels(support, uses, *tables, attempts, patience, self._stream)
        self.work += effort.tabu_search(visited)
        return distinct(found[np.argsort(-merit, kind="stable")[: np.count_nonzero(merit)]])


@cache
def _extended_ranks() -> tuple[Floats, Ints]:
    """Return r(S + e) by kind, S and e (0 for no element), and each kind's number of elements."""
    ranks, choices = rank_tables(), np.append(0, 1 << np.arange(ELEMENTS))
    extended = ranks[:, np.arange(2**ELEMENTS)[:, None] | choices]
    return np.ascontiguousarray(extended, np.float64), np.count_nonzero(ranks[:, choices], axis=1)


def _violated(cuts: Cuts, support: Families) -> Cuts:
    """Return those of the cuts that the point violates, the worst first."""
    plain, families = np.zeros(len(cuts), bool), np.arange(support.size)
    rows, columns, values = cut_rows(cuts, plain, support, families)
    slack = cut_limits(cuts) - np.bincount(rows, values * support.values[columns], len(cuts))
    return cuts[np.argsort(slack, kind="stable")[: np.count_nonzero(slack < -LEAST_VIOLATION)]]
