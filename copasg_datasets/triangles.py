"""Arrays of triangles, each given by its three corners."""

import numpy as np


def area_normals(corners: np.ndarray) -> np.ndarray:
    """(F, 3) normals of (F, 3, 3) triangles, each as long as its triangle's area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
