"""The CPU time of our forest for few patients, beside scikit-learn's. Ours is kept only where it is twice as fast.

python Testing/Benchmarks/small_forest.py
"""

import time
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from gliomakit.predictors.tabular import small_forest

REPEATS = 3
# Patients, features, the features that are tried at a split, and trees. The last two sizes go to scikit-learn.
SIZES = (
    (60, 46, 6, 100),
    (250, 100, 100, 20),
    (250, 1000, 31, 25),
    (250, 4000, 63, 100),
    (250, 1500, 38, 10),
    (400, 400, 20, 100),
)


def cpu_time(grow):
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        grow()
        times.append(time.process_time() - started)
    return min(times)


def main():
    random = np.random.default_rng(0)
    for patients, features, tried, trees in SIZES:
        x = np.asfortranarray(random.normal(size=(patients, features)), np.float32)
        y = (x[:, :3].sum(axis=1) + random.normal(size=patients) > 0) * 1.0
        ours = cpu_time(partial(small_forest.grow, x, y, trees, (100, 2, 1), tried, True, 0))
        theirs = cpu_time(partial(RandomForestRegressor(trees, max_features=tried, random_state=0).fit, x, y))
        print(f"{patients} x {features}, {trees} trees: {ours:.3f} s against {theirs:.3f} s, {theirs / ours:.1f} times")


if __name__ == "__main__":
    main()
