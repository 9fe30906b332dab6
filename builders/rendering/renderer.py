"""Images, depth, normals and masks of a scene."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from copasg_builders.compiled import kernel
from copasg_builders.geometry.caster import Caster, Hits, fewest_pixels
from copasg_builders.rendering import bounce, shadows
from copasg_builders.rendering.antialiasing import smooth_edges, speckled_pixels
from copasg_builders.rendering.interleaving import average, make_guide
from copasg_builders.rendering.lights import gather_lights, sky_of
from copasg_builders.rendering.shading import Illumination, develop, exposure, shade, total_light
from copasg_builders.rendering.surfaces import (
    EMISSION,
    GLASS,
    MATERIAL,
    NORMAL,
    POSITION,
    describe,
    join_surfaces,
    see_through,
)
from copasg_datasets.camera import Camera

# Pixels are handled in batches that fit the processor's cache.
BATCH = 16_384
# Light is measured at every third pixel each way, but more densely in a small image and less in a huge one.
SMALL_LATTICE, LARGEST_LATTICE = 40_000, 250_000
# With the centre, these points of a pixel (right, down) are evenly spaced along both axes.
SUBPIXELS = ((-0.4, -0.2), (0.2, -0.4), (0.4, 0.2), (-0.2, 0.4))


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
        hits, spread = self._first_hits(camera), _pixel_angle(camera)
        light, gains = self._illuminate(camera, hits)
        image, normals = np.empty((count, 3), np.uint8), np.empty((count, 3), np.float32)

        def colors(samples: np.ndarray, pixels: np.ndarray) -> np.ndarray:
            see_through(self.caster, self._surfaces, samples, spread)
            return develop(shade(samples, pixels, camera.width, self._surfaces.materials, light), gains)

        for rows, pixels in _batches(camera):
            samples = describe(self._surfaces, self.caster.camera_rays(camera, pixels), hits.at(rows), spread)
            _turn(samples, np.ascontiguousarray(camera.rotation), normals[rows])
            image[rows] = colors(samples, pixels)
        smoothed = smooth_edges(image.reshape(*shape, 3), hits.objects.reshape(shape), hits.faces.reshape(shape))
        speckled = speckled_pixels(image.reshape(*shape, 3), hits.faces.reshape(shape))
        for start in range(0, len(speckled), BATCH):
            pixels = speckled[start : start + BATCH]
            total = image[pixels].astype(np.uint16)
            for shift in SUBPIXELS:
                rays = self.caster.camera_rays(_shifted(camera, *shift), pixels)
                total += colors(describe(self._surfaces, rays, self.caster.cast_centred(rays), spread), pixels)
            smoothed.reshape(count, 3)[pixels] = (total / (len(SUBPIXELS) + 1)).round()
        objects = np.flatnonzero(np.bincount(hits.objects + 1)[1:] >= fewest_pixels(camera))
        values = np.zeros(len(self.caster.scene.objects) + 1, np.uint16)
        values[objects] = np.arange(1, len(objects) + 1)
        depth = hits.distances.reshape(shape)
        depth[np.isinf(depth)] = 0
        segmentation = values.take(hits.objects).reshape(shape)
        return Rendering(smoothed, depth, normals.reshape(*shape, 3), segmentation, objects)

    def _first_hits(self, camera: Camera) -> Hits:
        """What each pixel's ray meets. The faces' normals are not needed, and are left empty."""
        count = camera.width * camera.height
        objects, faces = np.empty((2, count), np.int32)
        depths, weights = np.empty(count, np.float32), np.empty((count, 2), np.float32)
        for rows, pixels in _batches(camera):
            met = self.caster.cast_centred(self.caster.camera_rays(camera, pixels))
            objects[rows], depths[rows], faces[rows], weights[rows] = met.objects, met.distances, met.faces, met.weights
        return Hits(objects, depths, faces, weights, np.empty((count, 0), np.float32))

    def _illuminate(self, camera: Camera, hits: Hits) -> tuple[Illumination, np.ndarray]:
        """Measure the light on a lattice of the image's pixels, and meter the exposure."""
        caster, surfaces, count = self.caster, self._surfaces, camera.width * camera.height
        stride = max(min(3, math.ceil(math.sqrt(count / SMALL_LATTICE))), math.ceil(math.sqrt(count / LARGEST_LATTICE)))
        columns = np.arange(0, camera.width, stride)
        pixels = (np.arange(0, camera.height, stride)[:, None] * camera.width + columns).ravel()
        width, spacing = len(columns), stride * _pixel_angle(camera)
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
        # Away from corners light changes slowly, so a still wider average can remove the last blotches.
        diffuse = broad[:3] + (average(broad[:3], guide, width, 3, step=4) - broad[:3]) * broad[3] ** 8
        # The broad average smears the dark line where two things meet; the finer one of openness draws it again.
        diffuse *= (fine[3] + 0.15) / (broad[3] + 0.15)
        values = np.ascontiguousarray(np.concatenate([diffuse, fine[:3], fine[4:]]).T)
        # A twig against the sky may have no sample of its own, and then takes the typical light.
        values[samples[:, MATERIAL] < 0] = values[metered].mean(axis=0) if len(metered) else 1
        places = samples.take([*range(POSITION, POSITION + 3), *range(NORMAL, NORMAL + 3), MATERIAL], axis=1)
        totals = total_light(samples, surfaces.materials, lights, values)
        sky = sky_of(caster.scene)
        light = Illumination(places, values, totals, width, stride, spacing, lights, sky, ambient=(0.0, 0.0, 0.0))

        radiance = shade(samples[metered], pixels[metered], camera.width, surfaces.materials, light)
        gains = exposure(radiance, totals[metered, :3])
        red, green, blue = (0.4 / gains).tolist()
        return light._replace(ambient=(red, green, blue)), gains


def _batches(camera: Camera) -> Iterator[tuple[slice, np.ndarray]]:
    """Runs of pixels, numbered row by row, each as a slice and as an array."""
    count = camera.width * camera.height
    for start in range(0, count, BATCH):
        yield slice(start, start + BATCH), np.arange(start, min(start + BATCH, count))


def _shifted(camera: Camera, right: float, down: float) -> Camera:
    """The camera whose pixels' centres lie this far from the given one's."""
    return replace(camera, intrinsic=camera.intrinsic - np.outer((right, down, 0), (0, 0, 1)))


def _pixel_angle(camera: Camera) -> float:
    """The width of a pixel in radians."""
    return 1 / abs(float(camera.intrinsic[0, 0]))


@kernel
def _turn(samples: np.ndarray, rotation: np.ndarray, normals: np.ndarray) -> None:
    """Write the samples' normals in the camera's frame."""
    for index in range(len(samples)):
        x, y, z = samples[index, NORMAL], samples[index, NORMAL + 1], samples[index, NORMAL + 2]
        for axis in range(3):
            normals[index, axis] = rotation[axis, 0] * x + rotation[axis, 1] * y + rotation[axis, 2] * z
