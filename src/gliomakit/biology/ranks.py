"""Ranks and medians of each row, passing over NaN. On a whole transcriptome, pandas' take several times as long."""

import numpy as np


def ranks(rows: np.ndarray) -> np.ndarray:
    """From 1. Tied values share their mean rank."""
    found = np.empty(rows.shape)
    step = 1 + 50_000 // max(rows.shape[1], 1)
    for start in range(0, len(rows), step):
        block = np.ascontiguousarray(rows[start : start + step])
        order = np.argsort(block)
        ordered, new = np.take_along_axis(block, order, 1), np.ones(block.shape, bool)
        new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        firsts = np.flatnonzero(new)
        ties = np.diff(firsts, append=block.size)
        shared = np.repeat(firsts % block.shape[1] + (ties + 1) / 2, ties).reshape(block.shape)
        np.put_along_axis(found[start : start + step], order, np.where(np.isnan(ordered), np.nan, shared), 1)
    return found


def medians(rows: np.ndarray) -> np.ndarray:
    if not rows.size:
        return np.full(len(rows), np.nan)
    known = (~np.isnan(rows)).sum(axis=1, keepdims=True)
    return np.take_along_axis(np.sort(rows), np.hstack([(known - 1) // 2, known // 2]), 1).mean(axis=1)
