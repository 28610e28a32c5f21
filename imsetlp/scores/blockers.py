"""An index for finding each child's best family that has no parent in a given set."""

from typing import NamedTuple

import numpy as np

from imsetlp.base.arrays import Ints
from imsetlp.scores.families import Families

CHUNK = 4


class Blockers(NamedTuple):
    """Families as bits, each variable's from word `word_starts[v]` on.

    `table[c, s]` marks the families with a parent among the subset s of chunk c of the variables.
    """

    word_starts: Ints
    table: Ints

    @classmethod
    def of(cls, problem: Families) -> "Blockers":
        # Each variable gets at least one spare bit, which ends the scan for a free family.
        word_starts = np.append(0, np.cumsum(np.diff(problem.starts) // 64 + 1))
        chunks = -(-problem.n // CHUNK)
        holds = np.zeros((chunks * CHUNK + 1, word_starts[-1] * 64), bool)
        holds[problem.parents, bit_places(problem, word_starts)[:, None]] = True
        words = np.packbits(holds[:-1], axis=1, bitorder="little").view("<i8")
        table = np.zeros((chunks, 2**CHUNK, word_starts[-1]), np.int64)
        for bit in range(CHUNK):
            table[:, 1 << bit : 2 << bit] = table[:, : 1 << bit] | words[bit::CHUNK, None]
        return cls(word_starts, table)


def bit_places(problem: Families, word_starts: Ints) -> Ints:
    """Return the bit that stands for each family."""
    return np.arange(problem.size) + (64 * word_starts - problem.starts)[problem.children]
