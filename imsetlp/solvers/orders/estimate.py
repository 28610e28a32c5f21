"""A lower bound on the cost of placing the remaining variables, built on the LP's duals.

The variables are split into groups. Cycles within a group are handled exactly, by a table over
its subsets (a pattern database: Yuan and Malone, 2012). Cuts that cross groups enter as
Lagrangian terms, so before anything is placed the bound is at least the LP's.
"""

from typing import NamedTuple

import numpy as np

from imsetlp.base.arrays import Flag, Floats, Ints
from imsetlp.scores.families import Families
from imsetlp.solvers.bounds.dual import Dual
from imsetlp.solvers.bounds.polymatroids import KIND, Cuts, charged_costs, rank_tables
from imsetlp.solvers.orders.groups import choose_groups
from imsetlp.solvers.orders.subsets import completion_costs


class Estimate(NamedTuple):
    """The bound with a set S placed is the sum of three things.

    Each group's table at its unplaced members; each crossing cut's `owed` at the elements that S
    holds; and minus `alone` for each unplaced variable, which undoes a constant in the tables.
    They are built on the `charged` costs, which include the entropy cuts' `charges`.
    """

    group: Ints
    bit: Ints
    offsets: Ints
    tables: Floats
    alone: Floats
    owed: Floats
    member_starts: Ints
    member_cuts: Ints
    member_elements: Ints
    charges: Floats
    charged: Floats


def build_estimate(
    problem: Families, dual: Dual, charges: Floats, size: int, flag: Flag
) -> Estimate:
    members = dual.cuts[:, :KIND] > 0
    group = choose_groups(members, dual.weights, size)
    first = np.argmax(members, axis=1)
    crossing = (members & (group != group[first][:, None])).any(axis=1)
    cuts, weights = dual.cuts[crossing], dual.weights[crossing]
    everything = np.ones(problem.size, bool)
    charged = problem.valued(charged_costs(problem, everything, cuts, weights) + charges)
    bit, tables = np.zeros(problem.n, np.int64), []
    for label in range(group.max() + 1):
        inside = np.flatnonzero(group == label)
        bit[inside] = 1 << np.arange(len(inside))
        tables.append(completion_costs(charged, inside, flag)[0])
    offsets = np.cumsum([0] + [len(table) for table in tables[:-1]])
    return Estimate(
        group,
        bit,
        offsets,
        np.concatenate(tables),
        *_lagrangian_terms(cuts, weights),
        charges,
        charged.values,
    )


def _lagrangian_terms(cuts: Cuts, weights: Floats) -> tuple[Floats, Floats, Ints, Ints, Ints]:
    """The unplaced variables must still supply r(all) - r(S) of each cut's rank."""
    elements = cuts[:, :KIND]
    ranks = weights[:, None] * rank_tables()[cuts[:, KIND]]
    full = np.take_along_axis(ranks, np.bitwise_or.reduce(elements, axis=1)[:, None], axis=1)
    alone = np.take_along_axis(ranks, elements, axis=1).sum(axis=0)
    variables, rows = np.nonzero(elements.T)
    starts = np.searchsorted(variables, np.arange(elements.shape[1] + 1))
    return alone, full - ranks, starts, rows.copy(), elements[rows, variables].astype(np.int64)
