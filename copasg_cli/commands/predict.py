"""Predict the scene graph of an image from its objects' masks, and draw it."""

import argparse
from pathlib import Path

from copasg_cli.options import check_outputs
from copasg_datasets.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", metavar="IMAGE", help="a photo or a rendering")
    parser.add_argument("--masks", metavar="FILE", required=True, help="an id image, a .npy array or COCO JSON")
    parser.add_argument("--depth", metavar="FILE", help="a depth map (16-bit PNG or .npy), for the depth model")
    parser.add_argument("--depth-unit", choices=("m", "cm", "mm", "in"), help="default: mm for integers, m for floats")
    parser.add_argument("--fov", metavar="DEGREES", type=float, help="horizontal field of view (default: estimated)")
    parser.add_argument("--model", help="a released model, a folder or a Hub id (default: the one-pass model)")
    parser.add_argument("--threshold", type=float, default=0.5, help="the least score of a relation (default: 0.5)")
    parser.add_argument("-o", "--output", metavar="FILE", help="where to write (default: NAME.graph.json)")
    parser.add_argument("--picture", metavar="FILE", help="where to draw (default: beside the graph, named after it)")


def run(args: argparse.Namespace) -> None:
    output = Path(args.output or f"{Path(args.image).stem}.graph.json")
    # The suffix keeps the picture from replacing a photo that has the graph's name.
    suffix = ".png" if output.stem.endswith("graph") else ".graph.png"
    picture = Path(args.picture or output.parent / f"{output.stem}{suffix}")
    check_outputs([str(output), str(picture)], [args.image, args.masks, args.depth])
    if picture.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"The picture must be a .png or .jpg file, not {picture}.")

    from transformers.utils import logging

    from copasg_datasets.files import replacing
    from copasg_models.prediction import predict

    logging.disable_progress_bar()
    graph, drawn = predict(args.image, args.masks, args.depth, args.model, args.depth_unit, args.fov, args.threshold)
    with replacing(picture) as draft:
        drawn.save(draft, compress_level=1)
        graph.save(output)
    relations = len(graph.relations) + len(graph.views[0].relations)
    print(f"Wrote {output} and {picture}: {len(graph.objects)} objects, {relations:,} relations.")
