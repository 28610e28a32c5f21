"""Which sets of the next size must be counted, judged from their faces alone.

A set is the bits of one word, and variables are known by their bits. H is the score as a set
function. The *faces* of a set are its subsets with one member less.
"""

from typing import NamedTuple

import numpy as np

from imsetlp.base.arrays import Floats, Ints
from imsetlp.native.bits import lowest_bit
from imsetlp.native.integers import int64
from imsetlp.native.kernels import kernel
from imsetlp.scores.blockers import CHUNK, Blockers


class OpenSets(NamedTuple):
    """The parent sets of one size that some `children` may still need, in rising order.

    `values` holds H. A child with `futile` free levels or more needs neither set nor superset.
    """

    sets: Ints
    values: Floats
    children: Ints
    futile: Floats


class Variables(NamedTuple):
    """`fits` bound each one's log-likelihood, and `takers` are the children that allow it.

    `cost` is the penalty for each free level of a child that has only the required parents.
    """

    arities: Floats
    fits: Floats
    takers: Ints
    cost: float
    edge_penalty: float


class Rivals(NamedTuple):
    """The families kept so far, by their optional parents. `values` has one for each bit."""

    blockers: Blockers
    values: Floats


class Scratch(NamedTuple):
    """`rows` says where each face was last found. `blocked[c]` marks the rivals that need a
    variable outside the union, from chunk c of the variables on."""

    rows: Ints
    blocked: Ints


class Unions(NamedTuple):
    """Sets to count, with the `children` that may need the whole as parents.

    `faces` holds H without each member. `floors` holds the score that a member must beat as a
    child of the rest, which is infinite if it cannot.
    """

    sets: Ints
    members: Ints
    faces: Floats
    floors: Floats
    children: Ints


@kernel(_nrt=False)
def list_unions(layer: OpenSets, joining: int, firsts: Ints, ends: Ints, unions: Ints) -> int:
    """Add each `joining` variable v to the sets from `firsts[v]` to `ends[v]`: as their last
    member, or as a child that needs them. Return how many unions that makes, a few of them equal.
    """
    count = 0
    for variable in range(len(firsts)):
        bit, stem, hint = 1 << variable, 0, 0
        for row in range(firsts[variable], ends[variable] if joining & bit else 0):
            parents = layer.sets[np.uint64(row)]
            if parents & (2 * bit - 1):
                if not layer.children[np.uint64(row)] & bit:
                    continue
                if stem != parents & (parents - 1) | bit:
                    stem = parents & (parents - 1) | bit
                    hint = _find(layer.sets, stem, hint)
                if layer.sets[np.uint64(hint)] == stem:  # which gets the last member in its turn
                    continue
            unions[np.uint64(count)] = parents | bit
            count += 1
    return count


@kernel(_nrt=False)
def sift(
    layer: OpenSets,
    variables: Variables,
    rivals: Rivals,
    candidates: Ints,
    scratch: Scratch,
    out: Unions,
) -> int:
    """Copy to `out`, in falling order, the sorted candidates that are worth counting.

    A member adds to H at most its best fit, less its penalty. So each face bounds H of a union,
    and with it the score of every other member given the rest.
    """
    arities, fits, takers, cost, edge_penalty = variables
    size, kept, union, hints = out.members.shape[1], 0, 0, scratch.rows
    for index in range(len(candidates) - 1, -1, -1):
        if candidates[index] == union:
            continue
        changed = candidates[index] ^ union if union else -1
        _block(rivals.blockers, candidates[index], changed, scratch.blocked)
        union = left = candidates[index]
        members, faces, penalty = out.members[kept], out.faces[kept], cost
        for j in range(size - 1, -1, -1):
            members[j] = lowest_bit(left)
            penalty *= arities[np.uint32(members[j])]
            left &= left - 1
        scored, children, ceiling, futile = 0, -1, np.inf, np.inf
        for j in range(size):
            member = np.uint32(members[j])
            face = union ^ 1 << member
            hints[j] = _find(layer.sets, face, hints[j])
            row = np.uint64(hints[j])
            if layer.sets[row] != face:
                children = 0
                continue
            faces[j] = layer.values[row]
            ceiling = min(ceiling, faces[j] + fits[member] - penalty + penalty / arities[member])
            futile = min(futile, layer.futile[row] / arities[member])
            scored |= layer.children[row] & 1 << member
            children &= layer.children[row] & takers[member]
        for j in range(size):
            child, out.floors[kept, j] = int64(members[j]), np.inf
            if scored >> child & 1:
                floor = _best_rival(rivals, scratch.blocked, child) + edge_penalty * (size - 1)
                if ceiling - faces[j] > floor:
                    out.floors[kept, j] = floor
                else:
                    scored ^= 1 << child
        left = children
        while left:
            child = lowest_bit(left)
            left &= left - 1
            freedom = arities[np.uint64(child)] - 1
            most = fits[np.uint64(child)] - penalty * freedom - edge_penalty * size
            if freedom >= futile or most <= _best_rival(rivals, scratch.blocked, child):
                children ^= 1 << child
        out.sets[kept], out.children[kept] = union, children
        kept += scored | children != 0
    return kept


@kernel(inline="always")
def _block(blockers: Blockers, union: int, changed: int, blocked: Ints) -> None:
    for chunk in range(len(blockers.table) - 1, -1, -1):
        if changed >> CHUNK * chunk:
            own = blockers.table[chunk, ~union >> CHUNK * chunk & 2**CHUNK - 1]
            later, both = blocked[chunk + 1], blocked[chunk]
            for word in range(len(own)):
                both[word] = later[word] | own[word]


@kernel(inline="always")
def _best_rival(rivals: Rivals, blocked: Ints, child: int) -> float:
    word = rivals.blockers.word_starts[np.uint64(child)]
    while blocked[0, np.uint64(word)] == -1:
        word += 1
    return rivals.values[np.uint64(64 * word + lowest_bit(~blocked[0, np.uint64(word)]))]


@kernel(inline="always")
def _find(sets: Ints, wanted: int, hint: int) -> int:
    """Return the last row that is at most `wanted`, or else 0. It is often near `hint`."""
    low, high, step = hint, hint + 1, 1
    while low > 0 and sets[np.uint64(low)] > wanted:
        low, high, step = max(0, low - step), low, 4 * step
    while high < len(sets) and sets[np.uint64(high)] <= wanted:
        low, high, step = high, min(len(sets), high + step), 4 * step
    while high - low > 1:
        middle = (low + high) >> 1
        if sets[np.uint64(middle)] <= wanted:
            low = middle
        else:
            high = middle
    return low
