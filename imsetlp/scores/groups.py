"""Children that can be scored together, because they use the same rows and required parents."""

from dataclasses import dataclass

import numpy as np

from imsetlp.base.arrays import Bools, Ints
from imsetlp.base.errors import ImsetlpError
from imsetlp.data.table import Table
from imsetlp.scores.barred import barred_arcs, check_parents
from imsetlp.scores.rules import ParentRules
from imsetlp.scores.spec import ScoreSpec


@dataclass(frozen=True, eq=False)
class Group:
    """Child `children[i]` has the `required` parents, and at most `room[i]` of `optional[i]`.

    `rows_of` is a variable that was set in the same rows as these children, if there are any.
    A `deep` group is scored by a `DeepSweep`.
    """

    children: Ints
    required: Ints
    room: Ints
    optional: Bools
    protected: Bools
    rows_of: int | None
    deep: bool = False


def group_children(table: Table, spec: ScoreSpec, rules: ParentRules) -> list[Group]:
    n = len(table.columns)
    optional = rules.allowed & ~rules.required & ~np.eye(n, dtype=bool) & ~barred_arcs(table, spec)
    required_counts = rules.required.sum(axis=1)
    for child in np.flatnonzero(required_counts).tolist():
        check_parents(table, spec, child, np.flatnonzero(rules.required[child]))
        if required_counts[child] > rules.limits[child]:
            raise ImsetlpError(
                f'"{table.variables[child]}" has {required_counts[child]} required parents, but '
                f"may have only {rules.limits[child]}. Raise --max-parents, or require fewer arcs."
            )
    room = np.minimum(rules.limits - required_counts, optional.sum(axis=1))
    members: dict[tuple[int | None, bytes], list[int]] = {}
    for child, rows_of in enumerate(_rows_of(table, spec)):
        members.setdefault((rows_of, rules.required[child].tobytes()), []).append(child)
    return [
        Group(
            np.array(children),
            np.flatnonzero(rules.required[children[0]]),
            room[children],
            optional[children],
            rules.protected[children],
            rows_of,
        )
        for (rows_of, _), children in members.items()
    ]


def _rows_of(table: Table, spec: ScoreSpec) -> list[int | None]:
    if table.intervened is None or callable(spec.score):
        return [None] * len(table.columns)
    first: dict[bytes, int] = {}
    return [
        first.setdefault(np.packbits(rows).tobytes(), child) if rows.any() else None
        for child, rows in enumerate(table.intervened.T)
    ]
