"""A scene in the coordinates that placement works in: metres from its middle, with +Z up."""

from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike

from copasg_builders.geometry.meshes import ConnectedMesh, connect
from copasg_builders.geometry.solids import Solids, solids_of
from copasg_builders.placement.free_space import FreeSpace
from copasg_builders.placement.lattice import Lattice
from copasg_builders.placement.unseen import Unseen, is_scan
from copasg_builders.preparation import prepared
from copasg_builders.scene import Scene
from copasg_datasets.camera import UP
from copasg_datasets.classes import is_structure
from copasg_datasets.errors import InputError
from copasg_datasets.predicates import TOUCHING_DISTANCE


class CentredScene:
    """A scene's voxel lattice, meshes and free space. `mesh(id)` is one object's, made on first use.

    `scene` is the given one as `prepared`, and `levelling` the (3, 3) rotation from that to this.
    """

    def __init__(self, given: Scene) -> None:
        scene = prepared(given)
        self.levelling = scene.frame.direction_to_scene(given.frame.direction_to_file(np.eye(3))).T
        self.scene, self.origin = scene, scene.centre
        low, high = scene.bounds - self.origin
        self.lattice = Lattice.around(low, high + UP * TOUCHING_DISTANCE)
        self.mesh = cache(self._mesh)

    def centred(self, points: ArrayLike) -> np.ndarray:
        """(..., 3) points of the file as (P, 3) metres from the scene's middle, with +Z up."""
        if np.shape(points)[-1:] != (3,) or not np.isfinite(points).all():
            raise InputError(f"Points must be finite, with the shape (..., 3), not {np.shape(points)}.")
        return np.ascontiguousarray(self.scene.frame.to_scene(points).reshape(-1, 3) - self.origin)

    def in_file(self, centred: np.ndarray) -> np.ndarray:
        return self.scene.frame.to_file(centred + self.origin)

    @cached_property
    def solids(self) -> Solids:
        """One tree over every triangle."""
        return solids_of([self.mesh(id_) for id_ in range(len(self.scene.objects))], merged=True)

    def is_free(self, points: np.ndarray) -> np.ndarray:
        """(P,) whether each of (P, 3) centred points is in open air."""
        free = self._free_space.holds(points)
        if self.unseen:
            free[free] = ~self.unseen.holds(points[free])
        return free

    @cached_property
    def unseen(self) -> Unseen | None:
        """The insides of furniture, if the scene is a scan."""
        meshes = [self.mesh(id_) for id_ in range(len(self.scene.objects))]
        return Unseen(self.scene, meshes) if is_scan(meshes) else None

    @cached_property
    def _free_space(self) -> FreeSpace:
        structure = np.array([is_structure(item.label) for item in self.scene.objects])
        return FreeSpace(self.solids, self.scene.boxes - self.origin, structure)

    def _mesh(self, id_: int) -> ConnectedMesh:
        return connect(self.scene.objects[id_].vertices, self.scene.objects[id_].faces, self.origin)
