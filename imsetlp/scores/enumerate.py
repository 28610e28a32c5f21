"""Every candidate family of a table, scored, smallest parent sets first."""

from collections.abc import Callable
from functools import partial

import numpy as np

from imsetlp.base.arrays import Floats
from imsetlp.base.errors import ImsetlpError
from imsetlp.base.limits import Budget, Limits
from imsetlp.data.table import DiscreteColumn, Table
from imsetlp.scores import capacity
from imsetlp.scores.choose import cached_scorers
from imsetlp.scores.discrete import MAX_STEPS_FOR_BEST_FITS
from imsetlp.scores.families import Batch
from imsetlp.scores.groups import Group, group_children
from imsetlp.scores.local_scores import LocalScores, assemble
from imsetlp.scores.rules import ParentRules
from imsetlp.scores.single import score_family
from imsetlp.scores.spec import ScoreSpec, check_fit, provenance_of
from imsetlp.scores.sweeps import AnySweep, new_sweep, with_depth

# After a stop, sorting more families than this would take over half a second.
MAX_FAMILIES_AFTER_STOP = 1_500_000

Pace = Callable[[float, Budget], None]


def score_families(
    table: Table,
    spec: ScoreSpec,
    rules: ParentRules,
    budget: Budget,
    *,
    prune: bool,
    pace: Pace | None = None,
) -> LocalScores:
    """Score the families that the rules admit. With `prune`, drop those a subset can replace.

    If the budget runs out, return those scored so far, with `ceilings`. They include each
    variable's smallest admissible family. `pace` hears how many seconds each size may take.
    """
    check_fit(table, spec)
    groups = group_children(table, spec, rules)
    run = _Run(table, spec, with_depth(table, spec, groups) if prune else groups, budget, prune)
    if not budget.exhausted:
        run.check_capacity()
    run.score(pace)
    provenance = provenance_of(table, spec, rules, prune)
    if run.finished:
        scores = assemble(table.variables, run.parts, provenance)
    else:
        totals = np.cumsum([len(part.values) for part in run.parts])
        kept = run.parts[: np.searchsorted(totals, MAX_FAMILIES_AFTER_STOP) + 1]
        scores = assemble(table.variables, kept, provenance, run.ceilings())
    for child in np.flatnonzero(np.diff(scores.starts) == 0):
        stopped = "" if scores.ceilings is None else " that was scored before the stop"
        raise ImsetlpError(
            f'"{table.variables[child]}" has no admissible parent set{stopped}: for each one, '
            f"{run.scorer(None).forbidden_reason()}. Allow it at least one."
        )
    return scores


class _Run:
    """The sweeps of all groups, advanced together one size at a time."""

    def __init__(
        self, table: Table, spec: ScoreSpec, groups: list[Group], budget: Budget, prune: bool
    ) -> None:
        self.table, self.spec, self.groups, self.budget = table, spec, groups, budget
        self.prune, self.available = prune, budget.bytes_left()
        self.scorer = cached_scorers(table, spec, self.available, any(one.deep for one in groups))
        self.sweeps: list[AnySweep] = []
        self.parts: list[Batch] = []
        self._kept_bytes, self._done = 0, 0.0

    def check_capacity(self) -> None:
        fitting = capacity.largest_size_that_fits(self.groups, self.prune, self.available)
        group = max(self.groups, key=lambda group: len(group.children))
        if fitting is not None and self.prune and capacity.can_probe(group, self.spec):
            scorer, fitting = self.scorer(group.rows_of), None
            for shares in capacity.probe(group, scorer, self.spec.edge_penalty, self.budget):
                fitting = capacity.largest_size_that_fits(self.groups, True, self.available, shares)
                if fitting is not None:
                    break
        if fitting is not None:
            raise capacity.TooManyFamilies(self.available, fitting)

    @property
    def finished(self) -> bool:
        return len(self.sweeps) == len(self.groups) and all(s.finished for s in self.sweeps)

    def score(self, pace: Pace | None) -> None:
        for group in self.groups:
            if group.rows_of is not None and self.budget.exhausted:
                self.parts.append(self._smallest_families(group))
            else:
                scorer, reserve = self.scorer(group.rows_of), partial(self._reserve, group)
                self.sweeps.append(
                    new_sweep(group, scorer, self.spec.edge_penalty, self.prune, reserve)
                )
                self._score_size(self.sweeps[-1], self.budget)
                if not self.sweeps[-1].sizes_scored:  # the smallest families are owed regardless
                    self._score_size(self.sweeps[-1], Budget(Limits(threads=1)))
        while not self.budget.exhausted and not self.finished:
            self._done = 0.0
            for sweep in self.sweeps:
                if not sweep.finished and not self.budget.exhausted:
                    scorer = self.scorer(sweep.group.rows_of)
                    sweep.grow(scorer, self.budget)
                    if pace and not sweep.finished and not self.budget.exhausted:
                        pace(sweep.expected_seconds(scorer, self.budget), self.budget)
                if not sweep.finished and not self.budget.exhausted:
                    self._score_size(sweep, self.budget)

    def ceilings(self) -> Floats:
        """Bound each variable's families, scored or not."""
        columns, built_in = self.table.columns, not callable(self.spec.score)
        ceilings = np.where(
            [built_in and isinstance(c, DiscreteColumn) for c in columns], 0, np.inf
        )
        copies = len({group.rows_of for group in self.groups})
        small = copies * self.table.length * len(columns) ** 2 <= MAX_STEPS_FOR_BEST_FITS
        for sweep in self.sweeps:
            group, fixed = sweep.group, len(sweep.group.required)
            ceilings[group.children[(group.room < sweep.sizes_scored) | sweep.finished]] = -np.inf
            unscored = group.children[ceilings[group.children] > -np.inf]
            if len(unscored) and (small or copies == 1):
                sizes = range(fixed + sweep.sizes_scored, fixed + group.room.max() + 1)
                scorer = self.scorer(group.rows_of)
                bounds = scorer.ceilings(unscored, sizes, thorough=True) + scorer.noise
                ceilings[unscored] = bounds - self.spec.edge_penalty * sizes.start
        for part in self.parts:
            np.maximum.at(ceilings, part.children, part.values)
        return ceilings

    def _smallest_families(self, group: Group) -> Batch:
        """Score them without copying the rows of the whole table."""
        parents = group.required.tolist()
        values = [score_family(self.table, self.spec, child, parents) for child in group.children]
        return Batch(group.children, np.tile(group.required, (len(values), 1)), np.array(values))

    def _score_size(self, sweep: AnySweep, budget: Budget) -> None:
        def found(families: Batch, share: float) -> None:
            self._kept_bytes += len(families.values) * capacity.family_bytes(
                families.parents.shape[1]
            )
            if self._kept_bytes > self.available and sweep.size:
                raise capacity.TooManyFamilies(self.available, sweep.size - 1)
            if sweep.size:
                self._done += share * len(sweep.group.children) / len(self.table.columns)
                budget.report(f"scoring sets of size {sweep.size}", done=min(1.0, self._done))

        self.parts += sweep.score(self.scorer(sweep.group.rows_of), budget, found)

    def _reserve(self, group: Group, size: int, sets: int) -> None:
        last = size + 1 == group.room.max()
        needed = sets * capacity.set_bytes(group, size + 1, last)
        if needed > self.available // 100 and (
            sets > capacity.MAX_SETS or needed > self.budget.bytes_left()
        ):
            fits_as_last = sets * capacity.set_bytes(group, size + 1, True)
            extra = sets <= capacity.MAX_SETS and fits_as_last < self.budget.bytes_left()
            raise capacity.TooManyFamilies(self.available, size + extra)
