"""Whether a scene is physically sound, judged by FCL and trimesh alone: nothing here shares code with the generator."""

from itertools import combinations, product

import fcl
import numpy as np
import trimesh

from copasg_datasets.classes import is_structure

TOLERANCE = 0.001
DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)], float)
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)


class Physics:
    def __init__(self, scene):
        self.objects = scene.objects
        self.bodies = [_body(item) for item in scene.objects]
        bounds = np.array([item.bounds for item in scene.objects])
        close = (bounds[:, None, 0] <= bounds[:, 1] + TOLERANCE).all(axis=-1)
        self.pairs = [(i, j) for i, j in combinations(range(len(bounds)), 2) if close[i, j] and close[j, i]]

    def interpenetrating(self):
        """Pairs of ids that cross, so that no shift of 1 mm parts them, or of which one is sealed in the other."""
        return [(i, j) for i, j in self.pairs if self._cross(i, j) or self._sealed(i, j) or self._sealed(j, i)]

    def floating(self):
        """Ids that no chain of contacts, each within 1 mm, joins to a wall, the floor or the ceiling."""
        held = {id_ for id_, item in enumerate(self.objects) if is_structure(item.label)}
        count = 0
        while count != len(held):
            count = len(held)
            for i, j in self.pairs:
                if (i in held) != (j in held) and self.touch(i, j):
                    held |= {i, j}
        return sorted(set(range(len(self.objects))) - held)

    def touch(self, first, second):
        return fcl.distance(self.bodies[first], self.bodies[second]) <= TOLERANCE

    def _cross(self, first, second):
        body = self.bodies[first]
        try:
            for shift in (np.zeros(3), *DIRECTIONS * TOLERANCE):
                body.setTranslation(shift)
                if not fcl.collide(body, self.bodies[second]):
                    return False
            return True
        finally:
            body.setTranslation(np.zeros(3))

    def _sealed(self, inner, outer):
        (low, high), shell = self.objects[inner].bounds, self.objects[outer]
        if (low < shell.bounds[0]).any() or (high > shell.bounds[1]).any():
            return False
        triangles = shell.vertices[shell.faces]
        normals = trimesh.triangles.cross(triangles)
        for direction in DIRECTIONS:
            start, rays = np.broadcast_to((low + high) / 2, normals.shape), np.broadcast_to(direction, normals.shape)
            points, met, distances = trimesh.intersections.planes_lines(
                triangles[:, 0], trimesh.unitize(normals), start, rays, return_distance=True
            )
            inside = (trimesh.triangles.points_to_barycentric(triangles[met], points, "cross") >= -1e-9).all(axis=1)
            if not (inside & (distances > 0)).any():
                return False
        return True


def _body(item):
    model = fcl.BVHModel()
    model.beginModel(len(item.vertices), len(item.faces))
    model.addSubModel(item.vertices, item.faces)
    model.endModel()
    return fcl.CollisionObject(model)
