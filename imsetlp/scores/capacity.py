"""Whether the candidate parent sets fit in memory, judged before any of it is taken."""

from collections.abc import Iterator
from dataclasses import replace
from math import comb

import numpy as np

from imsetlp.base.errors import ImsetlpError
from imsetlp.base.limits import GIB, Budget
from imsetlp.scores.groups import Group
from imsetlp.scores.scorer import Scorer
from imsetlp.scores.spec import ScoreSpec
from imsetlp.scores.sweeps import new_sweep

# Rows of a layer are numbered with 32 bits.
MAX_SETS = 2**31 - 1
# All parent sets among this many variables take a moment, and show how soon the bounds bite.
PROBE_VARIABLES = 13
# Four numbers, of which one at a time is copied into place.
DEEP_SET_BYTES = 40


def family_bytes(parents: int) -> int:
    """A family is held twice while it is sorted into place."""
    return 48 + 8 * parents


def set_bytes(group: Group, size: int, last: bool) -> int:
    """A set has members, faces and a summary. Below the last layer it has a row of each table."""
    if group.deep:
        return DEEP_SET_BYTES
    tables = 0 if last else 8 * len(group.children) + 4 * group.optional.shape[1] + 64
    return 8 * size + 56 + tables


class TooManyFamilies(ImsetlpError):
    def __init__(self, available: int, fitting: int) -> None:
        super().__init__(available, fitting)
        self.cause = (
            f"There are more candidate parent sets than fit in the {available / GIB:.2g} GiB of "
            "memory available."
        )
        self.remedy = (
            f"At most {fitting} parent{'' if fitting == 1 else 's'} would fit: use --max-parents "
            f"{fitting} (max_parents={fitting}), choose fewer --columns, or allow more memory."
        )

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


def largest_size_that_fits(
    groups: list[Group], prune: bool, available: int, shares: list[float] | None = None
) -> int | None:
    """Return the most optional parents that fit, or None if all do.

    `shares[k]` is the share of the sets of k variables that pruning leaves, or else all.
    """
    kept = lower = 0
    for size in range(1, max(int(group.room.max()) for group in groups) + 1):
        share = 1.0 if shares is None else shares[size] if size < len(shares) else 0.0
        as_last = as_lower = 0
        for group in groups:
            choices = group.optional.sum(axis=1)[group.room >= size].tolist()
            families = sum(comb(count, size) for count in choices)
            if not families or not share:
                continue
            variables = np.count_nonzero(group.optional.any(axis=0)) + len(group.children)
            unions = sum(comb(count, size - 1) for count in choices)
            sets = min(comb(min(variables, group.optional.shape[1]), size), families + unions)
            if sets > MAX_SETS / share:
                return size - 1
            as_last += int(sets * share) * set_bytes(group, size, last=True)
            as_lower += int(sets * share) * set_bytes(group, size, last=False)
            kept += 0 if prune else families * family_bytes(size + len(group.required))
        if kept + lower + as_last > available:
            return size - 1
        lower = as_lower + lower // 2  # the layer before last is released while the next is made
    return None


def can_probe(group: Group, spec: ScoreSpec) -> bool:
    return not callable(spec.score) and len(group.children) > PROBE_VARIABLES


def probe(
    group: Group, scorer: Scorer, edge_penalty: float, budget: Budget
) -> Iterator[list[float]]:
    """Estimate the `shares` for one more size at a time, from a sample of the variables."""
    ranked = scorer.order[np.isin(scorer.order, group.children)]
    sample = np.sort(
        ranked[(2 * np.arange(PROBE_VARIABLES) + 1) * len(ranked) // (2 * PROBE_VARIABLES)]
    )
    rows = np.searchsorted(group.children, sample)
    optional = np.zeros((len(sample), group.optional.shape[1]), bool)
    optional[:, sample] = ~np.eye(len(sample), dtype=bool)
    room = np.minimum(group.room[rows], len(sample) - 1)
    small = replace(
        group, children=sample, room=room, optional=optional, protected=group.protected[rows]
    )
    sweep, shares = new_sweep(small, scorer, edge_penalty, True, lambda size, sets: None), []
    while not sweep.finished and not budget.exhausted:
        shares.append(len(sweep.layer.sets) / comb(len(sample), sweep.size))
        yield shares
        sweep.score(scorer, budget, lambda families, share: None)
        if not sweep.finished:
            sweep.grow(scorer, budget)
