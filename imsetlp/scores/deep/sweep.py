"""A sweep for BIC and AIC that holds four numbers for each open parent set, and no other table.

`Sweep` keeps each child's best score within each set, which is the quicker way while sets are few.
Here that score is looked up among the families kept, which for these scores are few.
"""

from collections.abc import Callable

import numpy as np

from imsetlp.base.arrays import Floats, Ints
from imsetlp.base.limits import Budget
from imsetlp.scores.batches import batch_size, run_batches
from imsetlp.scores.blockers import Blockers, bit_places
from imsetlp.scores.deep.sifting import (
    OpenSets,
    Rivals,
    Scratch,
    Unions,
    Variables,
    list_unions,
    sift,
)
from imsetlp.scores.discrete import PenalisedLikelihood, futile_freedoms
from imsetlp.scores.families import NO_PARENT, Batch, Families
from imsetlp.scores.groups import Group
from imsetlp.scores.scorer import Scorer, never_raised
from imsetlp.scores.sweep import LEAST_TIMED_SECONDS, Reserve

# Batches are cut at the quantiles of a sample, which has this many unions for each.
SAMPLES_PER_BATCH = 16
BATCHES_PER_RESERVATION = 8  # asking the system for free memory takes a while


class DeepSweep:
    """Call `score`, then `grow`, until `finished`. `size` counts the optional parents."""

    def __init__(self, group: Group, scorer: Scorer, edge_penalty: float, reserve: Reserve) -> None:
        assert isinstance(scorer, PenalisedLikelihood)
        self.group, self.edge_penalty, self._reserve = group, edge_penalty, reserve
        # With the first to be counted as the highest bit, sets that begin alike sort together.
        self._names = scorer.order[::-1].astype(np.int32)
        self._bits = np.argsort(self._names)
        self._children = 1 << self._bits[group.children]
        required = group.required[None]
        self._variables = Variables(
            scorer.arities[self._names].astype(float),
            scorer.best_fits(thorough=True)[self._names],
            (self._children @ group.optional)[self._names],
            scorer.cost * float(scorer.cells(required)[0]),
            float(edge_penalty),
        )
        self.size, self.sizes_scored, self.finished = 0, 0, False
        self.layer = OpenSets(
            np.zeros(1, np.int64),
            scorer.summarise(required, never_raised()),
            self._children.sum(keepdims=True),
            np.full(1, np.inf),
        )
        self._grown: list[OpenSets] = []
        self._kept = [Batch(np.empty(0, np.int32), np.empty((0, 0), np.int32), np.empty(0))]
        self._pace: float | None = None

    def score(
        self, scorer: Scorer, budget: Budget, found: Callable[[Batch, float], None]
    ) -> list[Batch]:
        """Score the families of this size, and list the next size's sets along the way."""
        rivals, limits = self._rivals(scorer.noise), self._batch_limits(scorer, budget)
        roomy = self._children[self.group.room > self.size].sum()
        variables = self._variables._replace(takers=self._variables.takers & roomy)
        grown: dict[int, OpenSets] = {}
        counts: list[int] = []

        def work(span: slice) -> Batch:
            unions = self._worth_counting(variables, rivals, span)
            values = scorer.summarise(self._named(unions.members), budget.flag)
            families = self._useful(unions, values)
            grown[span.start] = self._still_open(unions, values, scorer.noise)
            found(families, 1 / (len(limits) - 1))
            counts.append(len(grown[span.start].sets))
            if len(counts) % BATCHES_PER_RESERVATION == 0:
                self._reserve(self.size, sum(counts))
            return families

        started = budget.seconds_used()
        answers = run_batches(work, limits, budget)
        if (seconds := budget.seconds_used() - started) > LEAST_TIMED_SECONDS:
            self._pace = seconds / self._unions()
        # Falling throughout, as within a batch, so that ties do not depend on the batches.
        parts = [part for part in answers[::-1] if part is not None]
        if len(parts) == len(answers):
            self._kept += parts
            self._grown = [grown[start] for start in limits[:-1]]
            self.sizes_scored, self.finished = self.size + 1, not any(counts)
        return parts

    def grow(self, scorer: Scorer, budget: Budget) -> None:
        """Move on to the next size. Each array is let go as soon as it can be."""
        del self.layer
        fields = [list(field) for field in zip(*self._grown, strict=True)]
        self._grown, self.size = [], self.size + 1
        self.layer = OpenSets._make(np.concatenate(fields.pop(0)) for _ in OpenSets._fields)

    def expected_seconds(self, scorer: Scorer, budget: Budget) -> float:
        """Estimate how long `score` will take."""
        return self._unions() * (self._pace or scorer.seconds_per_set / budget.threads)

    def _unions(self) -> float:
        """Estimate their number, as each holds up to one open family for each member."""
        families = int(np.bitwise_count(self.layer.children).sum())
        return max(len(self.layer.sets), families / (self.size + 1))

    def _named(self, members: Ints) -> Ints:
        """Turn bits into variables, and put the required parents first."""
        required = np.broadcast_to(self.group.required, (len(members), len(self.group.required)))
        return np.hstack((required, self._names.take(members)), dtype=np.int32)

    def _rivals(self, noise: float) -> Rivals:
        bits = np.append(self._bits, NO_PARENT)
        bits[self.group.required] = NO_PARENT
        kept = [
            Batch(self._bits[children], bits[parents], values)
            for children, parents, values in self._kept
        ]
        families = Families.gather(len(self._names), kept)
        blockers = Blockers.of(families)
        values = np.full(64 * blockers.word_starts[-1], -np.inf)
        offset = noise + self.edge_penalty * len(self.group.required)
        values[bit_places(families, blockers.word_starts)] = families.values + offset
        return Rivals(blockers, values)

    def _batch_limits(self, scorer: Scorer, budget: Budget) -> list[int]:
        """Cut the range of all sets into spans with about equally many unions."""
        per_batch = (self.size + 1) * batch_size(scorer, int(self._unions()), budget)
        step = per_batch // SAMPLES_PER_BATCH + 1
        sample = OpenSets._make(field[::step].copy() for field in self.layer)
        end = 1 << len(self._names)
        unions = self._sorted_unions(sample, slice(0, end))
        inner = unions[SAMPLES_PER_BATCH::SAMPLES_PER_BATCH] if len(sample.sets) > 1 else unions[:0]
        return sorted({0, *inner.tolist(), end})

    def _sorted_unions(self, layer: OpenSets, span: slice) -> Ints:
        """Return the unions that lie within a span."""
        bits = 1 << np.arange(len(self._names))
        joining = int(self._children.sum() | bits @ (self._variables.takers != 0))
        firsts, ends = np.searchsorted(layer.sets, [span.start - bits, span.stop - bits])
        unions = np.empty((ends - firsts).sum(), np.int64)
        return np.sort(unions[: list_unions(layer, joining, firsts, ends, unions)])

    def _worth_counting(self, variables: Variables, rivals: Rivals, span: slice) -> Unions:
        candidates = self._sorted_unions(self.layer, span)
        shape = np.count_nonzero(np.diff(candidates)) + 1, self.size + 1
        sets, children = np.empty((2, shape[0]), np.int64)
        unions = Unions(sets, np.empty(shape, np.int32), np.zeros(shape), np.empty(shape), children)
        chunks, _, words = rivals.blockers.table.shape
        scratch = Scratch(np.zeros(shape[1], np.int64), np.zeros((chunks + 1, words), np.int64))
        count = sift(self.layer, variables, rivals, candidates, scratch, unions)
        return Unions._make(field[:count] for field in unions)

    def _useful(self, unions: Unions, values: Floats) -> Batch:
        rows, places = np.nonzero(values[:, None] - unions.faces > unions.floors)
        members = unions.members[rows]
        others = members[np.arange(self.size + 1) != places[:, None]].reshape(len(rows), self.size)
        parents = np.sort(self._named(others), axis=1)
        scores = values[rows] - unions.faces[rows, places] - self.edge_penalty * parents.shape[1]
        return Batch(self._names[unions.members[rows, places]], parents, scores)

    def _still_open(self, unions: Unions, values: Floats, noise: float) -> OpenSets:
        rows = np.flatnonzero(unions.children)[::-1]
        arities, fits, _, cost, _ = self._variables
        members, values = unions.members[rows], values[rows]
        levels = arities.take(members)
        futile = futile_freedoms(
            cost * levels.prod(axis=1),
            levels,
            fits.take(members) - (values[:, None] - unions.faces[rows]),
            noise,
        )
        rising = np.argsort(arities)
        with_fewer = np.append(0, np.cumsum(1 << rising))
        children = unions.children[rows] & with_fewer[np.searchsorted(arities[rising] - 1, futile)]
        layer = OpenSets(unions.sets[rows], values, children, futile)
        return OpenSets._make(field[children != 0] for field in layer)
