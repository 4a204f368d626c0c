"""Kernels that count pairs, runs, neighbourhoods and zones in the cells of a `region.Layout`.

Cells hold grey levels, and 0 outside the region, so no kernel tests a boundary. Indices are unsigned, which spares
Numba's check for negative ones, and loops over a stretch are written so that they vectorise.
"""

from functools import cache

import numpy as np

from gliomakit.radiomics.jit import kernel
from gliomakit.radiomics.region import STRETCH, directions


@kernel
def count_steps(
    cells: np.ndarray, margin: int, index: np.ndarray, stretches: np.ndarray, offset: int, counts: np.ndarray
) -> None:
    """Count each voxel once along a direction, in the column of its level.

    The first voxel of a run goes in the row of the level before it. The rows after the levels' take the second voxels
    of runs, the third and so on. Both the pairs and the runs follow from that.
    """
    places, slots = np.empty(len(cells), np.uint16), np.empty(STRETCH, np.uint32)
    flat, width, top = counts.ravel(), np.uint32(counts.shape[1]), np.uint16(counts.shape[1] - 1)
    for k in range(len(stretches) - 1):
        voxels = index[stretches[k] : stretches[k + 1]]
        first = voxels[0]
        start, length = margin + first, voxels[-1] - first + 1
        here, behind = cells[start:], cells[start - offset :]
        place, place_behind = places[start:], places[start - offset :]
        # Separate loops, because only the middle one waits for its own results where the offset is short.
        for c in range(length):
            slots[c] = -np.int32(here[c] == behind[c])
        if offset == 1:
            last = place_behind[0]
            for c in range(length):
                place[c] = last = np.uint16((last + 1) & slots[c])
        else:
            for c in range(length):
                place[c] = (place_behind[c] + 1) & slots[c]
        for c in range(length):
            slots[c] = np.uint16(top + place[c] if place[c] else behind[c]) * width + here[c]
        for n in range(len(voxels)):
            flat[slots[np.uint32(voxels[n] - first)]] += 1


@kernel
def pairs_and_runs(counts: np.ndarray, symmetrical: bool, pairs: np.ndarray, runs: np.ndarray) -> bool:
    """From `count_steps`, add to `pairs[level - 1, level - 1]` and `runs[length - 1, level]`. False without a pair."""
    levels, paired = counts.shape[1], False
    for row in range(len(counts)):
        for level in range(1, levels):
            count = counts[row, level]
            if count:
                # A voxel that lengthens a run moves it down a row.
                place, other = (0, row) if row < levels else (row - levels + 1, level)
                runs[place, level] += count
                if place:
                    runs[place - 1, level] -= count
                if other:
                    paired = True
                    pairs[other - 1, level - 1] += count
                    pairs[level - 1, other - 1] += count * symmetrical
    return paired


@kernel
def count_directions(
    cells: np.ndarray,
    margin: int,
    index: np.ndarray,
    stretches: np.ndarray,
    offsets: np.ndarray,
    symmetrical: bool,
    pairs: np.ndarray,
    runs: np.ndarray,
    paired: np.ndarray,
) -> None:
    """`pairs_and_runs` for each offset, along the first axis of the last three arrays."""
    _, longest, levels = runs.shape
    for n in range(len(offsets)):
        counts = np.zeros((levels + longest - 1, levels), np.int32)
        count_steps(cells, margin, index, stretches, offsets[n], counts)
        paired[n] = pairs_and_runs(counts, symmetrical, pairs[n], runs[n])


@kernel
def count_neighbourhoods(
    cells: np.ndarray,
    margin: int,
    index: np.ndarray,
    stretches: np.ndarray,
    offsets: np.ndarray,
    tolerance: int,
    dependences: np.ndarray,
    differences: np.ndarray,
) -> None:
    """`dependences[neighbours within the tolerance, level]`, and each level's summed distance from their mean."""
    totals = np.empty(STRETCH, np.uint32)
    present, alike = np.empty(STRETCH, np.uint16), np.empty(STRETCH, np.uint16)
    # Unsigned, a difference shifted by the tolerance needs one comparison.
    slack, window = np.uint16(tolerance), np.uint16(2 * tolerance)
    for k in range(len(stretches) - 1):
        voxels = index[stretches[k] : stretches[k + 1]]
        first = voxels[0]
        start, length = margin + first, voxels[-1] - first + 1
        here = cells[start:]
        for c in range(length):
            totals[c] = present[c] = alike[c] = 0
        for offset in offsets:
            behind, ahead = cells[start - offset :], cells[start + offset :]
            for c in range(length):
                a, b, top = behind[c], ahead[c], np.uint16(here[c] + slack)
                totals[c] += a + b
                present[c] += (a != 0) + (b != 0)
                alike[c] += ((a != 0) & (np.uint16(top - a) <= window)) + ((b != 0) & (np.uint16(top - b) <= window))
        for n in range(len(voxels)):
            at = np.uint32(voxels[n] - first)
            level = here[at]
            dependences[alike[at], level] += 1
            if present[at]:
                differences[level] += abs(level - totals[at] / present[at])


@cache
def zone_links() -> np.ndarray:
    """For each set of the 13 earlier neighbours, as bits: one member, and the set without all those connected to it.

    Earlier neighbours of equal level that touch each other are already one zone, so a voxel joins one of each group.
    """
    steps, sets = directions((1,)), np.arange(2**13)
    members = sets[:, None] >> np.arange(13) & 1
    touching = (np.abs(steps[:, None] - steps).max(axis=2) <= 1) @ (1 << np.arange(13))
    grown = np.bitwise_or.reduce(members * touching, axis=1)
    group = sets & -sets
    for _ in range(13):
        group = grown[group] & sets
    return np.column_stack([members.argmax(axis=1), sets & ~group]).astype(np.uint16)


@kernel
def find_zones(
    cells: np.ndarray,
    margin: int,
    index: np.ndarray,
    stretches: np.ndarray,
    offsets: np.ndarray,
    links: np.ndarray,
    levels: np.ndarray,
    sizes: np.ndarray,
) -> int:
    """Fill in the level and size of each zone, by union-find, and return their number. An offset of 0 is not used."""
    labels, parents = np.empty(len(cells), np.uint32), np.empty(len(index), np.uint32)
    equal = np.empty(STRETCH, np.uint16)
    count = 0
    for k in range(len(stretches) - 1):
        voxels = index[stretches[k] : stretches[k + 1]]
        first = voxels[0]
        start, length = margin + first, voxels[-1] - first + 1
        here = cells[start:]
        for c in range(length):
            equal[c] = 0
        for d in range(len(offsets)):
            if offsets[d]:
                behind, bit = cells[start - offsets[d] :], np.uint16(1 << d)
                for c in range(length):
                    equal[c] |= bit * np.uint16(behind[c] == here[c])
        for n in range(len(voxels)):
            cell, joined = margin + voxels[n], equal[np.uint32(voxels[n] - first)]
            if joined:
                zone, joined = labels[np.uint64(cell - offsets[links[joined, 0]])], links[joined, 1]
                while joined:
                    other, joined = labels[np.uint64(cell - offsets[links[joined, 0]])], links[joined, 1]
                    while parents[zone] != parents[other]:
                        # Rem's splicing: a parent always has a smaller number than its child.
                        if parents[zone] < parents[other]:
                            zone, other = other, zone
                        above = parents[zone]
                        parents[zone] = parents[other]
                        zone = above
                sizes[zone] += 1
            else:
                zone = np.uint32(count)
                parents[zone], sizes[zone], levels[zone] = zone, 1, cells[np.uint64(cell)]
                count += 1
            labels[np.uint64(cell)] = zone
    for label in range(count - 1, 0, -1):
        sizes[parents[label]] += sizes[label] * (parents[label] != label)
    zones = 0
    for label in range(count):
        levels[zones], sizes[zones] = levels[label], sizes[label]
        zones += parents[label] == label
    return zones
