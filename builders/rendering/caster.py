"""Ray queries against a scene's meshes, on Open3D."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from copasg_builders.compiled import cores
from copasg_builders.scene import Scene
from copasg_datasets.camera import Camera
from copasg_datasets.errors import InputError

SYSTEM_LIBRARIES = "libusb-1.0-0 libegl1 libgl1 libx11-6 libudev1 libidn2-0"
# Open3D's idle threads spin, so a small batch is cheaper on one.
RAYS_PER_THREAD = 50_000


@dataclass(frozen=True)
class Hits:
    """What each of (...) rays met first.

    `objects` is the object's id, or -1. `distances` is in lengths of the ray's direction, or infinite. `faces` indexes
    that object's faces, and `weights` (..., 2) holds the barycentric weights of the face's second and third corner.
    """

    objects: np.ndarray
    distances: np.ndarray
    faces: np.ndarray
    weights: np.ndarray


class Caster:
    """Casts rays at a scene, or at the objects whose ids are in `only`. Both sides of a face stop a ray.

    Open3D works in float32, so it holds the scene moved by `-centre`. `cast` and `clearance` take the scene's own
    coordinates; `cast_centred` takes moved ones, and saves a copy.
    """

    def __init__(self, scene: Scene, threads: int | None = None, only: Iterable[int] | None = None) -> None:
        self.scene = scene
        self.threads = threads or cores()
        self.centre = scene.bounds.mean(axis=0)
        self.ids = np.arange(len(scene.objects)) if only is None else np.unique(np.fromiter(only, int))
        self.vertices = [(scene.objects[id_].vertices - self.centre).astype(np.float32) for id_ in self.ids]
        self._renumbering = None if only is None else np.append(self.ids, -1).astype(np.int32)
        open3d = _open3d()
        self._tensor = open3d.core.Tensor.from_numpy
        # The tree decides which of two coincident faces is met, so it is always built the same way, on one thread.
        self._tree = open3d.t.geometry.RaycastingScene(nthreads=1)
        for id_, vertices in zip(self.ids, self.vertices):
            self._tree.add_triangles(self._tensor(vertices), self._tensor(scene.objects[id_].faces.astype(np.uint32)))

    def cast(self, origins: ArrayLike, directions: ArrayLike) -> Hits:
        """Cast rays from (..., 3) points along (..., 3) directions, which broadcast and need not be unit vectors."""
        return self.cast_centred(pack_rays(np.asarray(origins, float) - self.centre, directions))

    def cast_centred(self, rays: np.ndarray) -> Hits:
        """Cast (..., 6) contiguous float32 rays: an origin relative to `centre`, then a direction."""
        shape, count = rays.shape[:-1], rays.size // 6
        if not count:
            nothing = np.zeros(shape, np.int32)
            return Hits(nothing, np.zeros(shape, np.float32), nothing, np.zeros((*shape, 2), np.float32))
        threads = min(self.threads, max(1, count // RAYS_PER_THREAD))
        found = self._tree.cast_rays(self._tensor(rays.reshape(count, 6)), nthreads=threads)
        # Open3D marks a miss with the largest uint32, which reads as -1.
        objects = found["geometry_ids"].numpy().view(np.int32).reshape(shape)
        return Hits(
            objects if self._renumbering is None else self._renumbering[objects],
            found["t_hit"].numpy().reshape(shape),
            found["primitive_ids"].numpy().view(np.int32).reshape(shape),
            found["primitive_uvs"].numpy().reshape(*shape, 2),
        )

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """The (N,) distances in metres from (N, 3) points to the nearest surface."""
        if not len(points):
            return np.zeros(0, np.float32)
        centred = np.ascontiguousarray(points - self.centre, np.float32)
        return self._tree.compute_distance(self._tensor(centred), nthreads=1).numpy()

    def visible(self, camera: Camera) -> np.ndarray:
        """The sorted ids of the objects that cover at least 1/5000 of the camera's image."""
        directions = camera.unproject(np.ones((camera.height, camera.width))) - camera.position
        counts = np.bincount(self.cast(camera.position, directions).objects.ravel() + 1)[1:]
        return np.flatnonzero(counts * 5000 >= camera.width * camera.height)


def pack_rays(origins: ArrayLike, directions: ArrayLike) -> np.ndarray:
    """(..., 6) float32 rays from (..., 3) origins and directions that broadcast."""
    rays = np.empty((*np.broadcast_shapes(np.shape(origins), np.shape(directions))[:-1], 6), np.float32)
    rays[..., :3] = origins
    rays[..., 3:] = directions
    return rays


@cache
def _open3d() -> Any:
    """Open3D's compiled module. Its package also imports a web framework, which would double the time that it takes."""
    try:
        package = None if "open3d" in sys.modules or sys.platform != "linux" else find_spec("open3d")
        compiled = package and PathFinder.find_spec("open3d.pybind", package.submodule_search_locations)
        if not compiled or not compiled.loader:
            return import_module("open3d")
        module = sys.modules[compiled.name] = module_from_spec(compiled)
        compiled.loader.exec_module(module)
        return module
    except (ImportError, OSError) as error:
        if "shared object" not in str(error):
            raise
        raise InputError(
            f"Open3D needs a system library that is missing ({error}).\n"
            f"On Debian or Ubuntu, install them all with: sudo apt-get install {SYSTEM_LIBRARIES}"
        ) from error
