"""The hunt for better networks: round a fractional point, or reheat the best order."""

from itertools import cycle, islice

import numpy as np

from imsetlp.base.arrays import Ints
from imsetlp.base.limits import Budget
from imsetlp.scores.families import Families
from imsetlp.solvers import effort
from imsetlp.solvers.bounds.dual import Dual
from imsetlp.solvers.orders.annealing import DESCENT_SWEEPS, Annealer
from imsetlp.solvers.orders.placement import best_for_order, greedy_order
from imsetlp.solvers.problem import Standing

# A run takes a quarter of the work so far, within these limits.
SHORTEST_RUN, LONGEST_RUN = 300.0, 3e5
# Starting temperatures, in gaps per variable, tried in turn.
HEATS = (1.0, 0.3, 3.0)
# A family whose reduced cost exceeds this many gaps per variable is rarely in a good network.
REACH = 20.0
# The weight in the guide of the best network, which decides only where the point is silent.
INCUMBENT_WEIGHT = 1e-3
# Those heats fall with the gap, and soon cannot leave a deep valley. So after this much work, every
# other run is a series of short ones, which start from these shares of the cost per variable.
SERIES_START, SERIES_SWEEPS, SERIES_HEATS = 5e4, 20, (0.05, 0.15, 0.05, 0.5)
SERIES_REACH = 0.4


class Polisher:
    """Lowers `standing.cost`, guided by the `dual` and the `point` that it is handed."""

    def __init__(self, problem: Families, standing: Standing, budget: Budget) -> None:
        self.problem, self.standing, self._budget = problem, standing, budget
        self.dual = Dual.trivial(problem)
        self.point = np.zeros(problem.size)
        self.work, self._runs = 0.0, 0
        self._heats = cycle(SERIES_HEATS)

    @property
    def busy(self) -> bool:
        return self.dual.bound < self.standing.target

    def step(self) -> None:
        problem, standing = self.problem, self.standing
        guided = self._runs % 2 == 0
        in_series = not guided and self.work > SERIES_START
        guide = self.point.copy() if guided else np.zeros(problem.size)
        guide[standing.choice] += INCUMBENT_WEIGHT
        gap, mean_cost = standing.cost - self.dual.bound, standing.cost / problem.n
        reach = gap * min(REACH / problem.n, 1.0)
        keep = self.dual.reduced < max(reach, in_series * min(SERIES_REACH * mean_cost, gap))
        keep |= (guide > INCUMBENT_WEIGHT / 10) | (problem.parents[:, 0] < 0)
        annealer = Annealer(problem.select(keep), self._budget.flag, self._runs * in_series)
        order = greedy_order(annealer.problem, guide[keep])
        assert order is not None, "the best network's families were kept"
        length = min(max(SHORTEST_RUN, self.work / 4), LONGEST_RUN)
        sweeps = int(length / annealer.work_per_sweep)
        if in_series:
            order = self._series(
                annealer, order, 1 + sweeps // (SERIES_SWEEPS + DESCENT_SWEEPS), mean_cost
            )
        else:
            order = annealer.improve(
                order, sweeps, HEATS[self._runs % len(HEATS)] * gap / problem.n
            )
        standing.offer(*best_for_order(problem, order))
        self._runs += 1
        self.work += length + effort.polishing(annealer.work_per_sweep, problem.size)

    def _series(self, annealer: Annealer, order: Ints, runs: int, mean_cost: float) -> Ints:
        least = self.standing.cost + self.standing.tolerance
        for heat in islice(self._heats, runs):
            annealed = annealer.improve(order, SERIES_SWEEPS, heat * mean_cost)
            if (cost := best_for_order(annealer.problem, annealed)[1]) < least:
                order, least = annealed, cost + self.standing.tolerance
        return order
