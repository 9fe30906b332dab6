"""The paper's procedure for directional relations: a sweep of parallel rays, and a fan from each corner.

Its rays stop at the first object that they meet, so it finds line-of-sight relations only.
"""

from functools import cache

import numpy as np

from copasg_builders.geometry.caster import Caster, pack_rays
from copasg_builders.geometry.directions import Axis, basis_around
from copasg_builders.geometry.resolution import CONTACT, NOISE, PITCH
from copasg_builders.scene import Scene

FAN_STEP = 0.45
"""Degrees between neighbouring rays of a fan: 5 cm at 6 m, or about 100,000 rays in all."""


class Rays:
    """The whole scene for the rays that leave an anchor, and each object alone for finding its surfaces."""

    def __init__(self, scene: Scene) -> None:
        self._whole = Caster(scene, threads=1)
        self._alone = [Caster(scene, threads=1, only=[id_]) for id_ in range(len(scene.objects))]
        self._retreat = np.linalg.norm(np.ptp(scene.bounds, axis=0)) + 1
        # Open3D builds a tree at its first query, which two threads must not start at once.
        for caster in (self._whole, *self._alone):
            caster.cast((0, 0, 0), (0, 0, 1))

    def angles(self, axis: Axis, subjects: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """(S, O, 2) degrees of each subject from each object, along the axis and against it; NaN for no relation."""
        sweeps = [[self.sweep(anchor, sign * axis.vector)[subjects] for sign in (1, -1)] for anchor in objects]
        return np.transpose(sweeps, (2, 0, 1))

    def sweep(self, anchor: int, vector: np.ndarray) -> np.ndarray:
        """(N,) degrees of every object from one anchor along a unit vector, from one batch of rays."""
        found = np.full(len(self._alone), np.nan, np.float32)
        basis = basis_around(vector)
        surface = back_surface(self._alone[anchor], basis)
        if not len(surface):
            return found
        fan_angles, fan, in_turn = fan_of(FAN_STEP)
        rays = np.empty((len(surface) + 4 * len(fan), 6), np.float32)
        rays[: len(surface)] = pack_rays(surface, vector)
        fans = rays[len(surface) :].reshape(4, len(fan), 6)
        fans[..., :3], fans[..., 3:] = corners_of(surface, basis)[:, None], fan @ basis.astype(np.float32)
        hits = self._whole.cast_centred(rays)
        # Taking the fans' rays in turn puts the batch in order of angle, which a stable sort by object then keeps.
        by_angle = np.r_[np.arange(len(surface)), len(surface) + in_turn]
        met = hits.objects[by_angle].astype(np.int16)
        order = np.argsort(met, kind="stable")
        firsts = np.searchsorted(met[order], np.arange(len(found) + 1, dtype=np.int16))
        for subject in np.flatnonzero(np.diff(firsts)).tolist():
            if subject != anchor:
                mine = by_angle[order[firsts[subject] : firsts[subject + 1]]]
                best = self._first_on_front(subject, vector, rays, hits.distances, mine, len(surface))
                if best is not None:
                    found[subject] = 0 if best < len(surface) else fan_angles[(best - len(surface)) % len(fan)]
        return found

    def _first_on_front(
        self, subject: int, vector: np.ndarray, rays: np.ndarray, distances: np.ndarray, mine: np.ndarray, parallel: int
    ) -> int | None:
        """The first of the rays `mine` that ends on the subject's front surface. They are checked in batches."""
        start, size = 0, 64
        while start < len(mine):
            batch = mine[start : start + size]
            ends = rays[batch, :3] + distances[batch, None] * rays[batch, 3:]
            front = self._alone[subject].cast_centred(pack_rays(ends - self._retreat * vector, vector)).distances
            # A parallel ray starts inside a subject that rests against the anchor, so its start is what counts.
            allowed = np.where(batch < parallel, distances[batch], 0) + CONTACT
            on_front = np.isfinite(front) & (self._retreat - front <= allowed)
            if on_front.any():
                return int(batch[on_front.argmax()])
            start, size = start + size, 8 * size
        return None


def back_surface(anchor: Caster, basis: np.ndarray) -> np.ndarray:
    """(K, 3) centred points just off a lone object, where a 1 cm grid of rays cast against `basis[0]` meets it."""
    coordinates = basis @ anchor.vertices[0].T
    low, high = coordinates.min(axis=1), coordinates.max(axis=1)
    counts = np.maximum(np.ceil((high - low) / PITCH), 1).astype(int)
    across, upward = (low[k] + (np.arange(counts[k]) + 0.5) * (high[k] - low[k]) / counts[k] for k in (1, 2))
    origins = ((high[0] + 1) * basis[0] + across[:, None, None] * basis[1] + upward[:, None] * basis[2]).reshape(-1, 3)
    distances = anchor.cast_centred(pack_rays(origins, -basis[0])).distances
    met = np.isfinite(distances)
    return origins[met] - (distances[met, None] - 2 * NOISE) * basis[0]


def corners_of(surface: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The (4, 3) points of a back surface that lie farthest along the diagonals across `basis[0]`."""
    return surface[np.argmax(surface @ basis[1:].T @ [[1, 1, -1, -1], [1, -1, 1, -1]], axis=0)]


@cache
def fan_of(step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(K,) rising angles from +X, their (K, 3) unit vectors, and the indices that take four fans' rays in turn."""
    rings = np.radians(np.arange(step, 90, step))
    counts = np.ceil(360 * np.sin(rings) / step).astype(int)
    polar = np.repeat(rings, counts)
    around = np.concatenate([np.arange(count) * 2 * np.pi / count for count in counts])
    vectors = np.column_stack([np.cos(polar), np.sin(polar) * np.cos(around), np.sin(polar) * np.sin(around)])
    return np.degrees(polar), vectors.astype(np.float32), np.arange(4 * len(polar)).reshape(4, -1).T.ravel()
