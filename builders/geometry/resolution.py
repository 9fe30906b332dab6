"""How finely geometry is resolved, in metres, and the cells into which an extent is divided.

An extent gets a thin rim cell at each end and 1 cm cells between. The rims catch silhouettes, where most angles are
decided, and a face that stays within a rim counts as parallel to the line of sight. Because cells start at the mesh's
own edge, moving a mesh never changes them; and because `RIM` is no round number, a modelled face never lies on the
boundary between two.
"""

import math

from copasg_builders.compiled import inner
from copasg_datasets.predicates import TOUCHING_DISTANCE

PITCH = 0.01
RIM = 0.00093
NOISE = 0.00005
"""Differences up to this are rounding in the file's coordinates."""
CONTACT = TOUCHING_DISTANCE + NOISE


@inner
def cell_count(extent: float) -> int:
    return 2 + math.ceil((extent - 2 * RIM) / PITCH) if extent > 2 * RIM else 1


@inner
def cell_at(offset: float, extent: float, count: int) -> int:
    """The cell that holds a point `offset` from the start of the extent."""
    inside = max(min(int((offset + (PITCH - RIM)) * (1 / PITCH)), count - 2), 0)
    return count - 1 if offset > extent - RIM else inside


@inner
def cell_start(cell: int, extent: float, count: int) -> float:
    """The offset at which a cell starts; cell number `count` starts at the end."""
    return extent if cell == count else max(min(RIM + (cell - 1) * PITCH, extent - RIM), 0.0)
