"""Point-in-polygon tests for filled Plotly traces."""

import numpy as np


def find_covered_points(trace, points):
    """Return a mask of the `points` (n, 2) inside the NaN-separated polygons of `trace`, by the even-odd rule."""
    x, y = (np.array(trace[axis], dtype=float) for axis in "xy")
    rings = [ring[~np.isnan(x[ring])] for ring in np.split(np.arange(len(x)), np.flatnonzero(np.isnan(x)))]
    start, end = np.concatenate(rings), np.concatenate([np.roll(ring, 1) for ring in rings])
    px, py = points.T[:, :, None]
    with np.errstate(all="ignore"):
        crossing = x[start] + (py - y[start]) * (x[end] - x[start]) / (y[end] - y[start])
    return (((y[start] > py) != (y[end] > py)) & (px < crossing)).sum(axis=1) % 2 == 1
