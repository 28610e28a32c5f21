"""Which sweep scores a group."""

from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from imsetlp.data.table import Table
from imsetlp.scores.groups import Group
from imsetlp.scores.scorer import Scorer
from imsetlp.scores.spec import ScoreSpec
from imsetlp.scores.sweep import SIZES_FOR_THOROUGH_BOUNDS, Reserve, Sweep

if TYPE_CHECKING:
    from imsetlp.scores.deep.sweep import DeepSweep

AnySweep: TypeAlias = "Sweep | DeepSweep"

# With fewer variables all sets take a moment. With more, a set does not fit in a signed word.
DEEP_VARIABLES = range(14, 63)


def with_depth(table: Table, spec: ScoreSpec, groups: list[Group]) -> list[Group]:
    """Mark the groups that suit a `DeepSweep`, which always prunes."""
    if spec.score not in ("bic", "aic") or not table.is_discrete.all():
        return groups
    deep = len(table.columns) in DEEP_VARIABLES
    return [
        replace(group, deep=deep)
        if group.room.max() >= SIZES_FOR_THOROUGH_BOUNDS and not group.protected.any()
        else group
        for group in groups
    ]


def new_sweep(
    group: Group, scorer: Scorer, edge_penalty: float, prune: bool, reserve: Reserve
) -> AnySweep:
    if not group.deep:
        return Sweep(group, scorer, edge_penalty, prune, reserve)
    from imsetlp.scores.deep.sweep import DeepSweep

    return DeepSweep(group, scorer, edge_penalty, reserve)
