"""Steps for fitted furniture: kitchen runs, islands and vanity units."""

from dataclasses import replace

import numpy as np
import shapely

from copasg_builders.sources.rooms.furnishing.furniture import WALL_GAP, at_wall, in_the_open
from copasg_builders.sources.rooms.joinery import Style, base_unit, draw_style, wall_shelf, wall_unit
from copasg_builders.sources.rooms.layout import Layout
from copasg_builders.sources.rooms.meshes import merged, prism
from copasg_builders.sources.rooms.plan import Wall
from copasg_builders.sources.rooms.sampling import shuffled, sign
from copasg_builders.sources.rooms.things import Model, Thing

_DEPTH = 0.62
_SEAM = 0.002


def fitted_kitchen(layout: Layout) -> bool:
    """A run of units along a long wall, often continued around a corner or on another wall, with cupboards above."""
    rng, style, walls = layout.rng, draw_style(layout.rng), layout.plan.walls
    first = max(walls, key=lambda wall: wall.length * rng.uniform(0.7, 1) - sum(o.bottom < 0.9 for o in wall.openings))
    side = sign(rng)
    around = walls[(walls.index(first) - side) % len(walls)]
    near, far = shuffled(rng, ["sink", "oven"])
    wanted = ["counter", near, "counter", far, "counter", "fridge"]
    wanted.insert(wanted.index("sink") + 1, rng.choice(("dishwasher", "dishwasher", "counter")))
    runs = {first: _run(layout, style, first, side, wanted, rng.uniform(2.6, 4.5))}
    for wall in around, *shuffled(rng, walls):
        if wall not in runs and (wanted or len(runs) < 2):
            wanted[:0] = ["counter"] * rng.randint(1, 2)
            runs[wall] = _run(layout, style, wall, -side, wanted, 4.0)
    bottom, height = style.height + rng.uniform(0.5, 0.62), rng.uniform(0.55, 0.78)
    for wall, units in runs.items():
        for unit in units:
            depth, width, _ = unit.model.size
            layout.keep_free(unit.pose.moved(depth / 2 + 0.35).box(0.7, width, 1.9))
            layout.walls[wall].model.piece = "kitchen wall"
            if unit.model.piece != "fridge":
                lift = 0.2 if unit.model.piece in ("oven", "sink unit") else 0.0
                _cupboard_above(layout, style, wall, unit, bottom + lift, height - lift)
    return bool(layout.find("sink") and layout.find("oven"))


def island(layout: Layout) -> bool:
    rng = layout.rng
    model = base_unit(rng, draw_style(rng), "island", rng.uniform(0.7, 0.95), rng.uniform(1.1, 2.0))
    return in_the_open(layout, model, 0.8) is not None


def kitchen_table(layout: Layout) -> Thing | None:
    return in_the_open(layout, "kitchen table", 0.6) or at_wall(layout, "kitchen table", access=0)


def washstand(layout: Layout) -> bool:
    """A standing basin, or a vanity unit with a sink let into its top."""
    if layout.rng.random() < 0.6:
        return at_wall(layout, "basin", windowless=True) is not None
    unit, sink = _sink_unit(layout, draw_style(layout.rng), "vanity", 0.56)
    placed = at_wall(layout, unit, "anywhere", 0.6, windowless=True)
    return placed is not None and _let_in(layout, sink, placed)


def _run(layout: Layout, style: Style, wall: Wall, side: int, wanted: list[str], length: float) -> list[Thing]:
    """Stand units in a row from one end of a wall, and take them off `wanted`. The row steps over obstacles."""
    rng, covered = layout.rng, WALL_GAP
    units: list[Thing] = []
    while wanted and sum(unit.model.size[1] for unit in units) < length:
        sink = None
        if wanted[0] == "sink":
            model, sink = _sink_unit(layout, style, "sink unit", _DEPTH)
        elif wanted[0] == "counter":
            model = base_unit(rng, style, "counter", _DEPTH, rng.choice((0.45, 0.6, 0.6, 0.8, 0.9)))
        else:
            model = layout.stock.make(wanted[0], height=style.height if wanted[0] == "dishwasher" else None)
        depth, width, _ = model.size
        starts = np.arange(covered, wall.length - width - WALL_GAP, 0.04).tolist()
        poses = (wall.pose.moved(WALL_GAP + depth / 2, side * (wall.length / 2 - at - width / 2)) for at in starts)
        unit = next(filter(None, (layout.stand(model, pose) for pose in poses)), None)
        if not unit:
            break
        covered = wall.length / 2 - side * wall.pose.offset(unit.pose)[1] + width / 2 + _SEAM
        units.append(unit)
        del wanted[0]
        if sink:
            _let_in(layout, sink, unit)
    return units


def _sink_unit(layout: Layout, style: Style, piece: str, depth: float) -> tuple[Model, Model]:
    """A unit whose worktop has a hole for the bowl of a sink, and that sink."""
    rng = layout.rng
    sink = layout.stock.make("sink", depth=depth - rng.uniform(0.15, 0.19))
    # Infinigen's sink is a block with a tap on it. A rim around the block's top lets it hang in the worktop.
    vertices = sink.mesh.vertices
    top = vertices[np.abs(vertices[:, 1]) > 0.49 * sink.size[1], 2].max()
    body = shapely.multipoints(vertices[vertices[:, 2] <= top, :2]).envelope
    hole, outer, inner = (body.buffer(margin, join_style="mitre") for margin in (0.003, 0.02, -0.003))
    sink = replace(sink, mesh=merged([sink.mesh, prism(outer - inner, top - 0.003, top + 0.001, "metal")]))
    return base_unit(rng, style, piece, depth, sink.size[1] + rng.uniform(0.1, 0.4), hole), sink


def _let_in(layout: Layout, sink: Model, unit: Thing) -> bool:
    return layout.drop(sink, unit.pose._replace(z=unit.top + 0.01), unit, sag=None) is not None


def _cupboard_above(layout: Layout, style: Style, wall: Wall, unit: Thing, bottom: float, height: float) -> None:
    rng, width = layout.rng, unit.model.size[1] - _SEAM
    if rng.random() > style.openness:
        model = wall_unit(style, width, height)
    elif style.panelled:
        model = replace(layout.stock.make("cubbies", 0.32, width, height), piece="open unit")
    else:
        model = wall_shelf(rng, width)
    layout.hang(model, wall, wall.pose.offset(unit.pose)[1], bottom)
