"""The hunt for better networks: round a fractional point, or reheat the best order."""

import numpy as np

from imsetlp.base.limits import Budget
from imsetlp.scores.families import Families
from imsetlp.solvers import effort
from imsetlp.solvers.bounds.dual import Dual
from imsetlp.solvers.orders.annealing import Annealer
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
# Once the gap is small, those heats cannot leave a deep valley. So after this much work, every
# other run starts from at least this share of the cost per variable.
HOT_START, HOT_SHARE = 1e5, 0.2


class Polisher:
    """Lowers `standing.cost`, guided by the `dual` and the `point` that it is handed."""

    def __init__(self, problem: Families, standing: Standing, budget: Budget) -> None:
        self.problem, self.standing, self._budget = problem, standing, budget
        self.dual = Dual.trivial(problem)
        self.point = np.zeros(problem.size)
        self.work, self._runs = 0.0, 0

    @property
    def busy(self) -> bool:
        return self.dual.bound < self.standing.target

    def step(self) -> None:
        problem, standing = self.problem, self.standing
        guide = self.point.copy() if self._runs % 2 == 0 else np.zeros(problem.size)
        guide[standing.choice] += INCUMBENT_WEIGHT
        unit = (standing.cost - self.dual.bound) / problem.n
        heat, reach = unit * HEATS[self._runs % len(HEATS)], unit * min(REACH, problem.n)
        hot = HOT_SHARE * standing.cost / problem.n
        if self.work > HOT_START and self._runs % 2 and heat < hot:
            heat, reach = hot, max(reach, min(hot, unit * problem.n))
        keep = self.dual.reduced < reach
        keep |= (guide > INCUMBENT_WEIGHT / 10) | (problem.parents[:, 0] < 0)
        annealer = Annealer(problem.select(keep), self._budget.flag)
        order = greedy_order(annealer.problem, guide[keep])
        assert order is not None, "the best network's families were kept"
        length = min(max(SHORTEST_RUN, self.work / 4), LONGEST_RUN)
        sweeps = int(length / annealer.work_per_sweep)
        standing.offer(*best_for_order(problem, annealer.improve(order, sweeps, heat)))
        self._runs += 1
        self.work += length + effort.polishing(annealer.work_per_sweep, problem.size)
