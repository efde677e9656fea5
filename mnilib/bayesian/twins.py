"""Find twins: rows that measure one physical sample, and so share one response and its noise."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._types import Array, Index
from ..linalg import Design, LinearDesign
from .axes import Axes, Block, centre_response

SAMPLES_PER_AXIS = 3  # With more, residuals pin the noise down, and twins cannot hide it.
MOST_SCANS = 10  # A response shared by more rows is a common value, such as a detection limit.
ASSAY_ERROR = 0.25  # The most that a sample's repeated assays differ, in standard deviations of y.


def without_twins(
    axes: Axes, parts: Sequence[Design], blocks: Sequence[Block], y: Array, groups: Index | None
) -> tuple[list[Block], list[Block]]:
    """Return the blocks with their ``copies`` set, and blocks that hold each sample once.

    Twins within a domain are averaged. A sample that is in several domains stays with the
    target, or else goes to each of its sources in turn.
    """
    X, most = parts[0].X, SAMPLES_PER_AXIS * len(axes.values)
    y = y if groups is None else _merge_assays(y, parts, groups)
    if sum(len(np.unique(y[rows.index])) for rows in parts) > most:
        return list(blocks), list(blocks)
    prints = LinearDesign(X).dot(np.cos(np.arange(X.shape[1]))[:, None])[:, 0]
    codes = [
        _samples(y[rows.index], prints[rows.index], None if groups is None else groups[rows.index])
        for rows in parts
    ]
    firsts = [_firsts(rows.index, code, groups) for rows, code in zip(parts, codes, strict=True)]
    if sum(map(len, firsts)) > most:
        return list(blocks), list(blocks)
    counted, distinct = [], []
    for rows, block, code, first, kept in zip(
        parts, blocks, codes, firsts, _share_out(firsts, y, groups), strict=True
    ):
        counted.append(block._replace(copies=rows.n / len(first)))
        if (n := int(kept.sum())) == rows.n:
            distinct.append(block)
            continue
        means = sparse.csr_array((1 / np.bincount(code)[code], (code, np.arange(rows.n))))
        Z, responses = (means @ axes.coordinates(rows))[kept], y[first[kept]]
        if centred := int(rows.intercepts is not None and n > 0):
            Z, responses = Z - Z.mean(axis=0), centre_response(responses)
        distinct.append(Block(Z, responses, responses @ responses, n - centred))
    return counted, distinct


def _merge_assays(y: Array, parts: Sequence[Design], groups: Index) -> Array:
    """Give each group one response, up to its domain's offset, if its own nearly agree.

    Groups whose responses differ more are batches of distinct samples, and are left alone.
    """
    index = np.concatenate([rows.index for rows in parts])
    domain = np.repeat(np.arange(len(parts)), [rows.n for rows in parts])
    _, group, counts = np.unique(groups[index], return_inverse=True, return_counts=True)
    repeated = counts[group] > 1
    if not repeated.any():
        return y
    columns = np.column_stack([y[index], domain[:, None] == np.arange(1, len(parts))])
    means = sparse.csr_array((1 / counts[group], (group, np.arange(len(index))))) @ columns
    within = columns - means[group]
    offsets = np.linalg.lstsq(within[:, 1:], within[:, 0], rcond=1e-9)[0]
    agreed = (means[:, 0] - means[:, 1:] @ offsets)[group] + np.r_[0, offsets][domain]
    squares = (agreed - y[index]) ** 2 * counts[group] / np.maximum(counts[group] - 1, 1)
    errors = np.bincount(domain, squares) / np.maximum(np.bincount(domain, repeated), 1)
    variances = np.array([y[rows.index].var() for rows in parts])
    exact = errors.max() <= (1e-13 * abs(y[index]).max()) ** 2
    if exact or (errors > ASSAY_ERROR**2 * variances).any():
        return y
    merged = y.copy()
    merged[index[repeated]] = agreed[repeated]
    return merged


def _samples(y: Array, prints: Array, groups: Index | None) -> Index:
    """Return the sample of each row of one domain, numbered in an order that the data fix.

    Rows with one response are twins if their fingerprints agree, if they share a group, or if the
    response is recorded so finely that ties are rare.
    """
    values, counts = np.unique(y, return_counts=True)
    order, gaps = np.lexsort((prints, y)), np.diff(values)
    fine = len(gaps) > 0 and np.median(gaps) > np.sqrt(3) * gaps.min()
    code = np.repeat(np.arange(len(values)), counts)
    keys = [np.where(fine & (counts[code] <= MOST_SCANS), 0, _clusters(prints[order]))]
    keys += [] if groups is None else [groups[order]]
    links = []
    for key in keys:
        ranked = np.lexsort((key, code))
        same = (np.diff(code[ranked]) == 0) & (np.diff(key[ranked]) == 0)
        links.append([ranked[:-1][same], ranked[1:][same]])
    return _components(np.hstack(links), len(y))[np.argsort(order)]


def _firsts(rows: Index, samples: Index, groups: Index | None) -> Index:
    """Return a row of each sample. If they are in several groups, it is in the first."""
    order = np.argsort(rows if groups is None else groups[rows])
    return rows[order[np.unique(samples[order], return_index=True)[1]]]


def _share_out(samples: Sequence[Index], y: Array, groups: Index | None) -> list[NDArray[np.bool_]]:
    """Say which of its samples, each given by one row, every domain keeps."""
    starts = np.cumsum([0, *map(len, samples)])
    links = [np.zeros((2, 0), dtype=np.intp)]
    for a, b in combinations(range(len(samples)), 2):
        pairs = _matches(samples[a], samples[b], y, groups)
        links += [pair + starts[[a, b], None] for pair in pairs]
    sample = _components(np.hstack(links), starts[-1])
    order, counts = np.argsort(sample, kind="stable"), np.bincount(sample)
    first = np.cumsum(counts) - counts
    turn = np.cumsum(counts > 1) % counts * (order[first] >= starts[1])
    return np.split(np.isin(np.arange(starts[-1]), order[first + turn]), starts[1:-1])


def _matches(a: Index, b: Index, y: Array, groups: Index | None) -> Iterator[Index]:
    """Yield the positions of twins in two domains, whose responses differ by one offset."""
    if groups is not None:
        pairs = np.array(np.nonzero(groups[a][:, None] == groups[b]))
        offsets = _clusters(y[a[pairs[0]]] - y[b[pairs[1]]], np.ptp(y[a]))
        if len(offsets) > 2 and np.bincount(offsets).max() >= 0.9 * len(offsets):
            yield pairs
            return
    # Rounded responses agree by chance at every offset, so the commonest must stand out.
    (left, in_a), (right, in_b) = (np.unique(y[rows], return_index=True) for rows in (a, b))
    differences = np.subtract.outer(left, right)
    ordered, tolerance = np.sort(differences, axis=None), 1e-11 * np.ptp(differences)
    ends = np.flatnonzero(np.diff(ordered, append=np.inf) > tolerance)
    counts = np.diff(ends, prepend=-1)
    second, most = np.partition(np.append(counts, 1), -2)[-2:]
    if most >= second + 2 * np.sqrt(second):
        i, j = np.nonzero(abs(differences - ordered[ends[counts.argmax()]]) <= tolerance)
        yield np.array([in_a[i], in_b[j]])


def _clusters(values: Array, scale: float = 0.0) -> Index:
    """Return ranks from one, which values share if they differ by rounding alone."""
    order = np.argsort(values)
    tolerance = 1e-11 * max(abs(values).max(initial=0), scale)
    steps = np.diff(values[order], prepend=-np.inf) > tolerance
    return steps.astype(np.intp).cumsum()[np.argsort(order)]


def _components(links: Index, n: int) -> Index:
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), shape=(n, n))
    return connected_components(graph, directed=False)[1]
