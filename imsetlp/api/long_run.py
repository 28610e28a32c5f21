"""What surrounds the search for the main answer: its gap, its checkpoint and its cluster."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from imsetlp.api.guess import Companion, Guess
from imsetlp.api.plan import Plan
from imsetlp.api.problem import Problem
from imsetlp.base.arrays import Ints
from imsetlp.base.limits import Budget
from imsetlp.scores.local_scores import LocalScores
from imsetlp.solvers.exact import Options, Watcher
from imsetlp.solvers.solution import Solution

if TYPE_CHECKING:
    from imsetlp.api.checkpoint import Checkpoint


class LongRun(ExitStack):
    """`search` is the plan's, with all that. `guess` goes on from the checkpoint's network."""

    def __init__(self, problem: Problem, plan: Plan, budget: Budget) -> None:
        super().__init__()
        self.problem, self.plan, self.guess = problem, plan, Guess(problem)
        self._budget, self._watchers = budget, list[Watcher]()
        self._checkpoint: Checkpoint | None = None

    def __enter__(self) -> Self:
        if self.plan.checkpoint is not None:
            from imsetlp.api.checkpoint import Checkpoint

            self._checkpoint = checkpoint = Checkpoint(self.plan.checkpoint, self.problem)
            self.guess = Guess(self.problem, checkpoint.network, checkpoint.after_guess)
            self._watchers.append(checkpoint)
        if self.plan.scheduler is not None:
            from imsetlp.base.cluster import connected
            from imsetlp.solvers.cuts.lending import Lender

            client = self.enter_context(connected(self.plan.scheduler))
            self._watchers.insert(0, Lender(client))
        return self

    def add_companion(self) -> None:
        self._watchers.insert(0, Companion(self.problem, self._budget))

    def search(self, scores: LocalScores, budget: Budget, *, start: Ints | None) -> Solution:
        resume = self._checkpoint.state_for(scores) if self._checkpoint else None
        options = Options(
            gap=self.plan.gap,
            resume=resume,
            watchers=self._watchers,
            correlations=lambda: self.problem.correlations,
        )
        return self.plan.search(scores, budget, start=start, options=options)
