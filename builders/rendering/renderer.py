"""Images, depth, normals and masks of a scene."""

import math
from dataclasses import dataclass

import numpy as np

from copasg_builders.compiled import kernel
from copasg_builders.rendering import bounce, shadows
from copasg_builders.rendering.caster import Caster, Hits, fewest_pixels
from copasg_builders.rendering.lattice import average, make_guide
from copasg_builders.rendering.lights import gather_lights
from copasg_builders.rendering.shading import Illumination, develop, exposure, shade
from copasg_builders.rendering.surfaces import (
    ALBEDO,
    EMISSION,
    GLASS,
    MATERIAL,
    METALLIC,
    NORMAL,
    POSITION,
    describe,
    join_surfaces,
    see_through,
)
from copasg_datasets.camera import Camera

# Pixels are handled in batches that fit the processor's cache, and light is measured at no more than so many.
BATCH = 16_384
LARGEST_LATTICE = 330_000
# With the centre, these three points of a pixel smooth an edge at any slope.
EDGE_SHIFTS = ((-0.36, -0.14), (0.3, -0.26), (0.06, 0.38))
EDGE_CONTRAST = 14


@dataclass(frozen=True, eq=False)
class Rendering:
    """One view. All maps but the image describe the first surface at each pixel's centre, even if that is glass.

    `image` is (H, W, 3) uint8 sRGB. `depth` is (H, W) float32 metres along the camera's z, and `normals` (H, W, 3)
    float32 unit vectors in the camera's frame that face it; both are 0 where there is nothing. `objects` holds the
    sorted ids of the visible objects, and `segmentation` (H, W) uint16 is a position in that list plus one, or 0.
    """

    image: np.ndarray
    depth: np.ndarray
    normals: np.ndarray
    segmentation: np.ndarray
    objects: np.ndarray


class Renderer:
    """Renders a caster's scene. A view depends on its camera alone, and `render` may be called from several threads."""

    def __init__(self, caster: Caster) -> None:
        self.caster = caster
        self._surfaces = surfaces = join_surfaces(caster)
        # Light passes through glass, and through what glows, such as the shade of a lamp that is on.
        clear = (surfaces.materials[:, GLASS] > 0) | surfaces.materials[:, EMISSION : EMISSION + 3].any(axis=1)
        solid = ~clear[surfaces.face_materials]
        objects = zip(caster.scene.objects, surfaces.first_faces)
        faces = {
            id_: item.faces[solid[first : first + len(item.faces)]]
            for id_, (item, first) in enumerate(objects)
            if id_ in caster.ids
        }
        self._opaque = caster if solid.all() else Caster(caster.scene, caster.threads, caster.ids, faces)
        self._lights, self._windows = gather_lights(caster, self._opaque, surfaces)

    def render(self, camera: Camera) -> Rendering:
        shape, count = (camera.height, camera.width), camera.height * camera.width
        batches = [np.arange(start, min(start + BATCH, count)) for start in range(0, count, BATCH)]
        hits = Hits.joined([self.caster.cast_centred(self.caster.camera_rays(camera, pixels)) for pixels in batches])
        light, gains = self._illuminate(camera, hits)
        image, normals = np.empty((count, 3), np.uint8), np.empty((count, 3), np.float32)
        for pixels in batches:
            rows = slice(pixels[0], pixels[-1] + 1)
            samples = describe(self._surfaces, self.caster.camera_rays(camera, pixels), hits.at(rows), _spread(camera))
            _turn(samples, np.ascontiguousarray(camera.rotation), normals[rows])
            image[rows] = self._colors(camera, samples, pixels, light, gains)
        edges = _edges(image, hits.objects, hits.faces, camera.width)
        for start in range(0, len(edges), BATCH):
            pixels = edges[start : start + BATCH]
            total = image[pixels].astype(np.uint16)
            for shift in EDGE_SHIFTS:
                rays = self.caster.camera_rays(camera, pixels, shift)
                samples = describe(self._surfaces, rays, self.caster.cast_centred(rays), _spread(camera))
                total += self._colors(camera, samples, pixels, light, gains)
            image[pixels] = (total + 2) // (len(EDGE_SHIFTS) + 1)
        objects = np.flatnonzero(np.bincount(hits.objects + 1)[1:] >= fewest_pixels(camera))
        values = np.zeros(len(self.caster.scene.objects) + 1, np.uint16)
        values[objects] = np.arange(1, len(objects) + 1)
        depth = np.where(hits.objects < 0, 0, hits.distances).reshape(shape)
        return Rendering(
            image.reshape(*shape, 3),
            depth,
            normals.reshape(*shape, 3),
            values.take(hits.objects).reshape(shape),
            objects,
        )

    def _colors(
        self, camera: Camera, samples: np.ndarray, pixels: np.ndarray, light: Illumination, gains: np.ndarray
    ) -> np.ndarray:
        see_through(self.caster, self._surfaces, samples, _spread(camera))
        return develop(shade(samples, pixels, camera.width, self._surfaces.materials, light), gains)

    def _illuminate(self, camera: Camera, hits: Hits) -> tuple[Illumination, np.ndarray]:
        """Measure the light on a lattice of the image's pixels, and meter the exposure."""
        caster, surfaces, count = self.caster, self._surfaces, camera.width * camera.height
        stride = max(2 if count > 100_000 else 1, math.ceil(math.sqrt(count / LARGEST_LATTICE)))
        columns = np.arange(0, camera.width, stride)
        pixels = (np.arange(0, camera.height, stride)[:, None] * camera.width + columns).ravel()
        width, spacing = len(columns), stride * _spread(camera)
        samples = describe(surfaces, caster.camera_rays(camera, pixels), hits.at(pixels), 0.0)
        see_through(caster, surfaces, samples, 0.0)
        guide = make_guide(samples, spacing)
        solid = np.flatnonzero(samples[:, MATERIAL] >= 0)
        metered = np.random.default_rng(0).choice(solid, min(len(solid), 1000), replace=False)

        lights = shadows.strongest_lights(self._opaque, self._lights, samples[metered[:400]])
        seen = shadows.visibility(self._opaque, lights, samples, width)
        eye = camera.position - caster.centre
        diffuse, details = bounce.gather(
            caster, self._opaque, surfaces, self._lights, self._windows, samples, width, eye
        )
        fine = average(np.concatenate([details, seen]), guide, width, shadows.PERIOD)
        broad = average(np.concatenate([diffuse, details[3:]]), guide, width, bounce.PERIOD)
        # The broad average smears the dark line where two things meet; the finer one of openness draws it again.
        diffuse = broad[:3] * ((fine[3] + 0.15) / (broad[3] + 0.15))
        values = np.ascontiguousarray(np.concatenate([diffuse, fine[:3], fine[4:]]).T)
        places = np.concatenate([samples[:, POSITION : POSITION + 3], samples[:, NORMAL : NORMAL + 3]], axis=1)
        red, green, blue = map(float, caster.scene.sky)
        light = Illumination(places, values, width, stride, spacing, lights, (red, green, blue), (0.0, 0.0, 0.0))

        probes, matte = samples[metered], surfaces.materials.copy()
        radiance = shade(probes, pixels[metered], camera.width, surfaces.materials, light)
        probes[:, ALBEDO : ALBEDO + 3], matte[:, EMISSION : EMISSION + 3], matte[:, METALLIC] = 1, 0, 0
        gains = exposure(radiance, shade(probes, pixels[metered], camera.width, matte, light))
        red, green, blue = (0.4 / gains).tolist()
        return light._replace(ambient=(red, green, blue)), gains


def _spread(camera: Camera) -> float:
    """The width of a pixel in radians."""
    return 1 / abs(float(camera.intrinsic[0, 0]))


@kernel
def _turn(samples: np.ndarray, rotation: np.ndarray, normals: np.ndarray) -> None:
    """Write the samples' normals in the camera's frame."""
    for index in range(len(samples)):
        x, y, z = samples[index, NORMAL], samples[index, NORMAL + 1], samples[index, NORMAL + 2]
        for axis in range(3):
            normals[index, axis] = rotation[axis, 0] * x + rotation[axis, 1] * y + rotation[axis, 2] * z


@kernel
def _edges(image: np.ndarray, objects: np.ndarray, faces: np.ndarray, width: int) -> np.ndarray:
    """The pixels that show another face than a neighbour does, in a clearly different colour."""
    marked = np.zeros(len(image), np.bool_)
    for step in (1, width):
        for index in range(len(image) - step):
            other = index + step
            if objects[index] != objects[other] or faces[index] != faces[other]:
                contrast = 0
                for channel in range(3):
                    contrast = max(contrast, abs(np.int64(image[index, channel]) - np.int64(image[other, channel])))
                if contrast > EDGE_CONTRAST:
                    marked[index] = marked[other] = True
    return np.flatnonzero(marked)
