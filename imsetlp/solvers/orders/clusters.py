"""Most orders differ only in ways that change no family. This finds the few moves that matter."""

import numpy as np

from imsetlp.base.arrays import Ints
from imsetlp.native.bits import lowest_bit
from imsetlp.native.kernels import kernel
from imsetlp.scores.blockers import CHUNK, Blockers
from imsetlp.scores.families import NO_PARENT, Families

# A variable's role in a state. It is hopeless if placing it next cannot beat the best network.
PLACED, HOPELESS, PROMISING, TRIED, TAKEN = range(5)


@kernel
def narrow_to_cluster(
    problem: Families,
    blockers: Blockers,
    free: Ints,
    role: Ints,
    movers: Ints,
    promising: int,
    taken: Ints,
    hit: Ints,
) -> int:
    """Keep only the movers within one cluster, and return their number.

    Take a set K in which every family that beats a member's free one has a parent in K. The
    first of K in any order can do no better than its free family, so it may as well go next.
    """
    starts, _, parents, _, _ = problem
    word_starts, table = blockers
    seeds, fewest, role[NO_PARENT] = promising, promising, PLACED
    for v in range(len(free)):
        if fewest == 1 or seeds == 0:
            break
        if role[v] != PROMISING:
            continue
        seeds -= 1
        for word in range(len(hit)):
            hit[word] = 0
        size, done, counted, joining, word = 0, 0, 0, v, word_starts[v]
        while joining >= 0:
            counted += role[joining] >= PROMISING
            # A cluster that needs an earlier seed is unlikely to beat that seed's own.
            if counted >= fewest or role[joining] == TRIED:
                counted = fewest
                break
            taken[size] = joining
            role[joining] += TAKEN
            size += 1
            chunk, subset = np.uint64(joining // CHUNK), np.uint64(1 << joining % CHUNK)
            for column in range(len(hit)):
                hit[column] |= table[chunk, subset, column]
            joining = -1
            while joining < 0 and done < size:
                member = taken[done]
                word = max(word, word_starts[member])
                rank = 64 * (word - word_starts[member]) + lowest_bit(~hit[word])
                if hit[word] == -1:
                    word += 1
                elif rank >= free[member]:
                    done, word = done + 1, 0
                else:
                    cheapest = TAKEN
                    for slot in range(parents.shape[1]):
                        parent = parents[starts[member] + rank, slot]
                        if PLACED < role[parent] < cheapest:
                            joining, cheapest = parent, role[parent]
        better = counted < fewest
        if better:
            fewest = 0
        for turn in range(size):
            role[taken[turn]] -= TAKEN
            if better and role[taken[turn]] == PROMISING:
                movers[fewest] = taken[turn]
                fewest += 1
        role[v] = TRIED
    return fewest
