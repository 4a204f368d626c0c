"""Growing a random forest on few patients, by scikit-learn's rules.

On such a table scikit-learn spends most of its time setting up each tree, and a search grows millions of them.
"""

import numpy as np

from gliomakit.radiomics.jit import kernel

# Closer values than this are equal, as in scikit-learn.
_TIED = 1e-7
_PURE = 1e-12


def grow(
    x: np.ndarray, y: np.ndarray, trees: int, limits: tuple[int, int, int], tried: int, bootstrap: bool, seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The arrays of a `trees` model, and each column's share of the decrease in impurity.

    `limits` are the greatest depth, the fewest patients to split and the fewest in a leaf. `tried` columns are drawn
    for each split.
    """
    order = np.ascontiguousarray(np.argsort(x.T, axis=1, kind="stable"))
    ranked = np.take_along_axis(x.T, order, axis=1).astype(float, order="C")
    # Room for trees whose every leaf holds one patient.
    most = trees * (2 * len(y) - 1)
    left, feature, level = np.zeros((3, most), np.int32)
    threshold, value = np.zeros((2, most))
    roots, gains = np.zeros(trees, int), np.zeros((trees, x.shape[1]))
    nodes = left, feature, level, threshold, value
    count = _grow(ranked, order, y.astype(float), limits, tried, bootstrap, seed, nodes, roots, gains)

    left = left[:count].copy()
    arrays = {
        "left": left,
        # A leaf is its own child, and other nodes' two children lie side by side.
        "right": left + (left != np.arange(count)),
        "roots": roots,
        "depth": np.array([level[:count].max()], int),
        "feature": feature[:count].copy(),
        "threshold": threshold[:count].copy(),
        "value": value[:count].astype(np.float32),
        "share": np.full(trees, 1 / trees),
    }
    return arrays, (gains / np.maximum(gains.sum(axis=1, keepdims=True), _PURE)).mean(axis=0)


@kernel
def _grow(
    ranked: np.ndarray,
    order: np.ndarray,
    y: np.ndarray,
    limits: tuple[int, int, int],
    tried: int,
    bootstrap: bool,
    seed: int,
    nodes: tuple[np.ndarray, ...],
    roots: np.ndarray,
    gains: np.ndarray,
) -> int:
    """Fills `nodes`, `roots` and `gains`, and returns the number of nodes. Row c of `order` sorts column c."""
    # Numba's generator is apart from NumPy's, and each thread has its own.
    np.random.seed(seed)
    deepest, fewest_to_split, fewest_in_leaf = limits
    left, feature, level, threshold, value = nodes
    width, patients = ranked.shape
    columns, node_of, draws = np.arange(width), np.empty(patients, np.int64), np.ones(patients)
    places, count = np.empty(patients, np.int64), 0
    for tree in range(len(roots)):
        if bootstrap:
            draws[:] = 0
            for _ in range(patients):
                draws[_below(patients)] += 1
        node = roots[tree] = count
        count += 1
        for patient in range(patients):
            node_of[patient] = node if draws[patient] else -1

        while node < count:
            size, weight, total, squares = 0, 0.0, 0.0, 0.0
            for patient in range(patients):
                inside = node_of[patient] == node
                size += inside
                weight += inside * draws[patient]
                total += inside * draws[patient] * y[patient]
                squares += inside * draws[patient] * y[patient] ** 2
            left[node], value[node] = node, total / weight
            unsplit = total**2 / weight
            may_split = level[node] < deepest and size >= max(fewest_to_split, 2 * fewest_in_leaf)

            best, drawn, varies = -1.0, 0, False
            # Columns are drawn until one at least varies in this node.
            while may_split and squares - unsplit > _PURE and drawn < width and (drawn < tried or not varies):
                other = drawn + _below(width - drawn)
                columns[drawn], columns[other] = columns[other], columns[drawn]
                column = columns[drawn]
                drawn += 1
                found = 0
                for place in range(patients):
                    places[found] = place
                    found += node_of[order[column, place]] == node
                    if found == size:
                        break
                varies |= ranked[column, places[size - 1]] - ranked[column, places[0]] > _TIED

                left_weight = left_total = 0.0
                for last in range(size - fewest_in_leaf):
                    patient = order[column, places[last]]
                    left_weight += draws[patient]
                    left_total += draws[patient] * y[patient]
                    low, high = ranked[column, places[last]], ranked[column, places[last + 1]]
                    merit = left_total**2 / left_weight + (total - left_total) ** 2 / (weight - left_weight)
                    if merit > best and last + 1 >= fewest_in_leaf and high - low > _TIED:
                        best, feature[node], threshold[node] = merit, column, (low + high) / 2

            if best >= 0:
                column = feature[node]
                gains[tree, column] += best - unsplit
                left[node] = count
                level[count] = level[count + 1] = level[node] + 1
                for place in range(patients):
                    if node_of[order[column, place]] == node:
                        node_of[order[column, place]] = count + (ranked[column, place] > threshold[node])
                count += 2
            node += 1
    return count


@kernel
def _below(limit: int) -> int:
    """A random whole number. This is several times as fast as `randint`."""
    return int(np.random.random() * limit)
