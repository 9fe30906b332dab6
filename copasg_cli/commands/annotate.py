"""Measure every relation in a scene file, and write its graph as JSON."""

import argparse
import sys
from pathlib import Path

from copasg_cli.options import add_scene_options, add_view_options
from copasg_datasets.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", metavar="SCENE", help="a scene file")
    parser.add_argument("-o", "--output", default="graph.json", help="where to write, or - for standard output")
    add_scene_options(parser)
    add_view_options(parser)
    parser.add_argument(
        "--method",
        choices=("columns", "rays"),
        default="columns",
        help="columns (default), or the paper's much slower line-of-sight rays",
    )


def run(args: argparse.Namespace) -> None:
    output = Path(args.output)
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"Cannot write {output}: name a file in a folder that exists.")
    if output.resolve() in [Path(path).resolve() for path in (args.scene, args.objects, args.cameras) if path]:
        raise InputError(f"{output} is one of the inputs. Name another file with -o.")

    from copasg_builders import annotate, read_scene

    scene = read_scene(args.scene, up=args.up, unit=args.unit, objects=args.objects)
    graph = annotate(scene, views=args.views or 0, cameras=args.cameras, method=args.method, seed=args.seed)
    if args.output == "-":
        sys.stdout.buffer.write(graph.to_json())
        return
    graph.save(output)
    relations = len(graph.relations) + sum(len(view.relations) for view in graph.views)
    print(f"Wrote {output}: {len(graph.objects)} objects, {len(graph.views)} views, {relations:,} relations.")
