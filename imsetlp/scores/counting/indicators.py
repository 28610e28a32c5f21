"""A table as bits: one indicator for each level of a variable but its most frequent."""

from typing import NamedTuple

import numpy as np

from imsetlp.base.arrays import Ints, Words
from imsetlp.native.integers import Unsigned
from imsetlp.native.kernels import kernel
from imsetlp.scores.counting.refine import Rows

# Variables with more levels get no indicators, and are counted by refinement.
MAX_ARITY = 32
# Fewer rows of one weight would leave most words of bits half empty.
MIN_ROWS_OF_A_WEIGHT = 2048
# Rows weigh 2 to one of these powers, or 1. More powers would mean more part-empty words.
WEIGHT_SHIFTS = (12, 9, 6, 4, 2)
NO_INDICATORS = -1
# Few deep sets hold a variable with this many times the usual levels, so its bits would lie idle.
WIDE = 1.5


class Indicators(NamedTuple):
    """Indicator j of row i is bit j % 64 of `words[j // 64, i]`.

    Indicator 0 is always set. Those of variable v begin at `firsts[v]`, which falls along the
    counting order: the indicators of all later variables are those below `firsts[v]`.
    Each weight is a power of two, and rows of equal weight are adjacent.
    """

    rows: Rows
    words: Words
    firsts: Ints
    merged_share: float  # the distinct rows, which refinement would count, over these rows


def counting_order(distinct: Rows, deep: bool) -> Ints:
    """Put first the variables that are cheap to split rows by, and dear to count as bits.

    `deep` sets have many members but few cells. Most of them hold the variables with the fewest
    levels, so with those early the runs of sets that begin alike are long.
    """
    arities = distinct.arities
    unusual = 1 - _frequencies(distinct).max(axis=1) / distinct.weights.sum()
    unusual /= np.maximum(arities - 1, 1)
    if deep:
        return np.lexsort((-unusual, arities, arities < min(WIDE * np.median(arities), MAX_ARITY)))
    return np.lexsort((unusual, arities <= MAX_ARITY))


def make_indicators(distinct: Rows, order: Ints) -> Indicators:
    rows = _in_powers_of_two(distinct)
    narrow = order[rows.arities[order] <= MAX_ARITY][::-1]
    ends = 1 + np.cumsum(rows.arities[narrow] - 1)
    firsts = np.full(len(order), NO_INDICATORS)
    firsts[narrow] = ends - (rows.arities[narrow] - 1)
    levels, usual = np.arange(MAX_ARITY), _frequencies(distinct).argmax(axis=1)[:, None]
    places = np.where(levels == usual, 0, firsts[:, None] + levels - (levels > usual))
    words = np.zeros((ends.max(initial=1) // 64 + 1, len(rows.weights)), np.uint64)
    words[0] = 1
    _set_bits(rows.codes, firsts, places.astype(np.uint64), words)
    return Indicators(rows, words, firsts, len(distinct.weights) / len(rows.weights))


def _frequencies(distinct: Rows) -> Ints:
    """Count the levels of each variable that has indicators."""
    frequencies = np.zeros((len(distinct.arities), MAX_ARITY), np.int64)
    _tally(distinct, frequencies)
    return frequencies


@kernel(_nrt=False)
def _tally(distinct: Rows, frequencies: Ints) -> None:
    codes, weights, arities = distinct
    for variable in range(len(codes)):
        for row in range(len(weights) if arities[variable] <= MAX_ARITY else 0):
            frequencies[variable, codes[variable, row]] += weights[row]


@kernel(_nrt=False)
def _set_bits(codes: Unsigned, firsts: Ints, places: Words, words: Words) -> None:
    for variable in range(len(codes)):
        for row in range(codes.shape[1] if firsts[variable] != NO_INDICATORS else 0):
            place = places[variable, codes[variable, row]]
            words[place >> np.uint64(6), row] |= np.uint64(1) << (place & np.uint64(63))


def _in_powers_of_two(distinct: Rows) -> Rows:
    """Split each row's weight into the few powers of two that many rows share."""
    left = distinct.weights.astype(np.int64)
    sources, weights = [], []
    for shift in (*WEIGHT_SHIFTS, 0):
        copies = left >> shift
        if shift == 0 or copies.sum() >= MIN_ROWS_OF_A_WEIGHT:
            left -= copies << shift
            sources.append(np.repeat(np.arange(len(left)), copies))
            weights.append(np.full(len(sources[-1]), 1 << shift, np.uint32))
    codes = distinct.codes.take(np.concatenate(sources), axis=1)
    return Rows(codes, np.concatenate(weights), distinct.arities)
