"""Fields and regions as blocks of 1 cm voxels."""

from collections.abc import Iterable, Iterator

import numpy as np

from copasg_builders.compiled import inner, kernel, unsigned
from copasg_builders.geometry.resolution import CONTACT, PITCH
from copasg_builders.placement.fields import AngleField, DistanceField
from copasg_builders.placement.lattice import Lattice, subdivided
from copasg_builders.placement.sets import Term
from copasg_builders.shapes import OCTANTS
from copasg_datasets.predicates import TOUCHING_DISTANCE

BLOCK = 64
EMPTY = 1000.0
"""The value of a voxel without a relation, or past the limit. It is larger than any angle or distance in a scene."""

TOLERANCES = {AngleField: 1.0, DistanceField: 0.008}
"""A cube is halved while its corners predict the points between them worse than this, in degrees or metres."""

Block = tuple[np.ndarray, np.ndarray]
"""The (3,) index of a first voxel, and the float32 values of up to 64³ voxels from there."""

_STENCIL = np.indices((3, 3, 3)).reshape(3, -1).T
_CORNERS = np.flatnonzero((_STENCIL != 1).all(axis=1))
_TRILINEAR = np.prod(1 - np.abs(_STENCIL[:, None] - _STENCIL[_CORNERS]) / 2, axis=-1).astype(np.float32)
# The 5³ samples of a cube's halves are its own 27 and those between them; `_HALVES` picks each half's 27 from both.
_BETWEEN = np.argwhere((np.indices((5, 5, 5)) % 2).any(axis=0))
_HALVES = ((2 * OCTANTS[:, None] + _STENCIL)[:, :, None] == np.r_[2 * _STENCIL, _BETWEEN]).all(axis=-1).argmax(axis=-1)


def field_blocks(term: Term, lattice: Lattice, anchor_box: np.ndarray) -> Iterator[Block]:
    """A term's values up to its limit, wherever that is in the scene. `anchor_box` is (2, 3), in centred metres.

    Angles and distances vary slowly away from the anchor, so they are interpolated within cubes that are small enough.
    Layers and shadows have sharp edges, so there every voxel is evaluated.
    """
    if type(term.field) in TOLERANCES:
        return _interpolated(term, lattice, anchor_box)
    cubes, _ = lattice.cubes(lambda points, radius: term.field.reaches(points, term.limit, radius), smallest=2)
    voxels = subdivided(cubes, 1)
    voxels = voxels[(voxels < lattice.shape).all(axis=1)]
    values = term.field.values(lattice.centres(voxels))
    return scattered([(voxels[values <= term.limit], values[values <= term.limit])])


def scattered(batches: Iterable[tuple[np.ndarray, np.ndarray]], empty: float = EMPTY) -> Iterator[Block]:
    """Blocks that hold batches of (K, 3) voxels with their (K,) values. Voxels of one block must come together."""
    first, block = None, np.empty(0)
    for voxels, values in batches:
        for start, rows in _by_block(voxels):
            if first is None or (start != first).any():
                if first is not None:
                    yield first, block
                first, block = start, np.full((BLOCK,) * 3, empty, np.float32)
            block[tuple((voxels[rows] - start).T)] = values[rows]
    if first is not None:
        yield first, block


def _by_block(voxels: np.ndarray) -> Iterator[tuple[np.ndarray, slice]]:
    """The first voxel of each block, and the run of rows that lies in it."""
    blocks = voxels // BLOCK
    starts = np.flatnonzero(np.diff(blocks, axis=0, prepend=-1).any(axis=1))
    for start, end in zip(starts, [*starts[1:], len(voxels)]):
        yield blocks[start] * BLOCK, slice(start, end)


def _interpolated(term: Term, lattice: Lattice, anchor_box: np.ndarray) -> Iterator[Block]:
    """Each cube has 27 samples. It is done if its corners predict the rest; otherwise its eight halves get theirs."""
    is_angle = isinstance(term.field, AngleField)
    zero, limit = (0, min(term.limit, 89.999)) if is_angle else (CONTACT, max(term.limit, CONTACT))

    def sample(cubes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        # Interpolation needs values without jumps: 90° for no relation, and no drop to 0 at touching distance.
        values = term.field.values((lattice.centres(cubes)[:, None] + offsets * PITCH).reshape(-1, 3))
        values = np.fmin(values, 90) if is_angle else np.maximum(values, TOUCHING_DISTANCE)
        return values.astype(np.float32).reshape(len(cubes), len(offsets))

    def reaches(points: np.ndarray, radius: float) -> np.ndarray:
        return term.field.reaches(points, limit, radius)

    cubes, edge = lattice.cubes(reaches, smallest=BLOCK)
    values, patches, samples = sample(cubes, _STENCIL * edge // 2), [], []
    while True:
        done = _predictable(values, edge, TOLERANCES[type(term.field)]) | (edge == 2)
        if edge > 8:
            # Near the anchor, a part or a hole could slip between the samples of a large cube.
            middles = lattice.centres(cubes + edge / 2)
            away = np.linalg.norm(np.maximum(anchor_box[0] - middles, middles - anchor_box[1]).clip(0), axis=1)
            done &= away >= 2 * edge * PITCH
        patches.append(np.column_stack([cubes[done], np.full(done.sum(), edge)]))
        samples.append(values[done])
        if done.all():
            break
        cubes, edge = cubes[~done], edge // 2
        values = np.concatenate([values[~done], sample(cubes, _BETWEEN * edge // 2)], axis=1)
        values = values[:, _HALVES].reshape(-1, 27)
        cubes = subdivided(cubes, edge)
        keep = (cubes < lattice.shape).all(axis=1)
        if edge > 4:
            keep &= reaches(lattice.centres(cubes + edge / 2), edge * PITCH * np.sqrt(3) / 2)
        cubes, values = cubes[keep], values[keep]
    places = np.concatenate(patches)
    order = np.argsort(np.ravel_multi_index(places[:, :3].T // BLOCK, lattice.shape // BLOCK + 1), kind="stable")
    places, stencils = places[order], np.concatenate(samples)[order].reshape(-1, 3, 3, 3)
    for start, rows in _by_block(places[:, :3]):
        block = _filled(places[rows], stencils[rows], float(zero), float(limit))
        yield start, block[tuple(map(slice, lattice.shape - start))]


@kernel
def _predictable(values: np.ndarray, edge: int, tolerance: float) -> np.ndarray:
    """Whether each cube's (C, 27) samples follow from its corners, but for the tolerance or a shift by half a voxel."""
    found = np.empty(len(values), np.bool_)
    for cube in range(len(values)):
        error, least, most = 0.0, np.inf, -np.inf
        for sample in range(27):
            predicted = np.float32(0)
            for corner in range(8):
                predicted += _TRILINEAR[sample, corner] * values[cube, _CORNERS[corner]]
            error = max(error, abs(predicted - values[cube, sample]))
            least, most = min(least, values[cube, sample]), max(most, values[cube, sample])
        found[cube] = error <= max(tolerance, (most - least) / edge / 2)
    return found


@kernel
def _filled(places: np.ndarray, stencils: np.ndarray, zero: float, limit: float) -> np.ndarray:
    """One block, from cubes (first voxel and edge) whose eight halves are each interpolated between their corners."""
    block, empty = np.empty((BLOCK, BLOCK, BLOCK), np.float32), np.float32(EMPTY)
    if (places[:, 3] ** 3).sum() < block.size:
        block.reshape(-1)[:] = empty
    lines, rows = np.empty((3, 3, BLOCK), np.float32), np.empty((3, BLOCK), np.float32)
    for cube in range(len(places)):
        x, y, z, edge = places[cube, 0] % BLOCK, places[cube, 1] % BLOCK, places[cube, 2] % BLOCK, places[cube, 3]
        # A constant edge lets the compiler turn each line into a few vector instructions.
        if edge == 64:
            _fill_cube(block, stencils[cube], x, y, z, 64, zero, limit, lines, rows)
        elif edge == 32:
            _fill_cube(block, stencils[cube], x, y, z, 32, zero, limit, lines, rows)
        else:
            _fill_cube(block, stencils[cube], x, y, z, edge, zero, limit, lines, rows)
    return block


@inner
def _fill_cube(
    block: np.ndarray,
    values: np.ndarray,
    x: int,
    y: int,
    z: int,
    edge: int,
    zero: float,
    limit: float,
    lines: np.ndarray,
    rows: np.ndarray,
) -> None:
    half, count = edge // 2, unsigned(edge)
    step, empty, least, most = np.float32(1 / half), np.float32(EMPTY), np.float32(zero), np.float32(limit)
    for a in range(3):
        for b in range(3):
            for c in range(2):
                rise = (values[a, b, c + 1] - values[a, b, c]) * step
                for k in range(unsigned(half)):
                    lines[a, b, unsigned(c * half) + k] = values[a, b, c] + rise * np.float32(np.int32(k))
    for i in range(edge):
        a, s = int(i >= half), np.float32(i & (half - 1)) * step
        for b in range(3):
            for k in range(count):
                rows[b, k] = lines[a, b, k] + (lines[a + 1, b, k] - lines[a, b, k]) * s
        for j in range(edge):
            b, t = int(j >= half), np.float32(j & (half - 1)) * step
            line, low, high = block[x + i, y + j, z:], rows[b], rows[b + 1]
            for k in range(count):
                value = low[k] + (high[k] - low[k]) * t
                value = value if value > least else np.float32(0)
                line[k] = value if value <= most else empty
