"""Measure every relation in a scene file, and write its graph as JSON."""

import argparse
import sys

from copasg_cli.options import add_scene_options, add_view_options, check_outputs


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
    check_outputs([args.output], [args.scene, args.objects, args.cameras])

    from copasg_builders import annotate, read_scene

    scene = read_scene(args.scene, up=args.up, unit=args.unit, objects=args.objects)
    graph = annotate(scene, views=args.views or 0, cameras=args.cameras, method=args.method, seed=args.seed)
    if unknown := [repr(item.name) for item in graph.objects if not item.front_known]:
        names = ", ".join(unknown[:5]) + (f" and {len(unknown) - 5} more" if len(unknown) > 5 else "")
        print(
            f"front, behind, left and right were not measured toward {names}, whose fronts are not known.\n"
            'Give fronts with --objects FILE: {"NAME": {"front": [0, 0, 1]}}',
            file=sys.stderr,
        )
    if blind := [str(index) for index, view in enumerate(graph.views) if not view.objects]:
        print(f"These cameras see nothing: {', '.join(blind)}. Are they in the file's axes and unit?", file=sys.stderr)
    if args.output == "-":
        sys.stdout.buffer.write(graph.to_json())
        return
    graph.save(args.output)
    relations = len(graph.relations) + sum(len(view.relations) for view in graph.views)
    print(f"Wrote {args.output}: {len(graph.objects)} objects, {len(graph.views)} views, {relations:,} relations.")
