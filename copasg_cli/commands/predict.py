"""Predict the scene graphs of images, with or without their objects' masks, and draw them."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from copasg_cli.images import Companions, list_images, output_names
from copasg_cli.options import check_outputs
from copasg_datasets.errors import InputError

if TYPE_CHECKING:
    from copasg_datasets.graph import SceneGraph
    from copasg_models.prediction import Prediction

_FUSED = "fused"


class Outputs(NamedTuple):
    """Where one image's results go. Masks are written only if they were found."""

    graph: Path
    picture: Path
    masks: Path | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", metavar="IMAGE", nargs="+", help="photos or renderings, or folders of them")
    add("--masks", metavar="PATH", help="an id image, a .npy array, COCO JSON or a folder (default: find the objects)")
    add("--segmenter", metavar="NAME", help="one model that finds the objects: ours, or any of transformers")
    add("--depth", metavar="PATH", help="a depth map (16-bit PNG or .npy) or a folder, for the depth model")
    add("--depth-unit", choices=("m", "cm", "mm", "in"), help="default: mm for integers, m for floats")
    add("--fov", metavar="DEGREES", type=float, help="horizontal field of view (default: estimated)")
    add("--fuse", action="store_true", help="also join the images, whose masks share their ids, into one graph")
    add("--model", help="a released model, a folder or a Hub id (default: the one-pass model)")
    add("--threshold", type=float, default=0.5, help="the least score of a relation (default: 0.5)")
    add("--mode", choices=("exists", "thresholded"), default="exists", help="what a score means (default: exists)")
    add("-o", "--output", metavar="PATH", help="a folder (default: this one), or a .json file for the one graph")
    add("--picture", metavar="FILE", help="where to draw one image (default: beside the graph, named after it)")


def run(args: argparse.Namespace) -> int:
    images = list_images(args.images, [args.masks, args.depth])
    masks, depths = Companions(args.masks, "masks", images), Companions(args.depth, "depth", images)
    outputs, fused = _plan(args, images, [*masks.files, *depths.files])
    if args.depth_unit and not args.depth:
        raise InputError("--depth-unit is the unit of --depth, which is missing.")

    from transformers.utils import logging

    from copasg_models.inference.coco import check_serves_several
    from copasg_models.inference.fusion import NEEDS_SHARED_IDS, fuse
    from copasg_models.prediction import check_options, relation_model

    logging.disable_progress_bar()
    check_options(bool(args.masks), args.segmenter, args.fov, args.threshold, args.mode)
    if args.fuse and not args.masks:
        raise InputError(NEEDS_SHARED_IDS)
    if len(images) > 1:
        # What would fail for every image is said once.
        relation_model(args.model, bool(args.depth))
        if masks.is_coco:
            check_serves_several(args.masks, images)
        if not args.masks:
            from copasg_models.inference.object_finders import finder

            finder(args.segmenter)
    predictions = _predict_each(args, images, masks, depths, outputs)
    if args.fuse:
        graph = fuse(predictions)
        graph.save(fused)
        print(f"Wrote {fused}: {len(graph.views)} views, {_summary(graph)}")
    else:
        for _ in predictions:
            pass
    return 0


def _plan(args: argparse.Namespace, images: list[Path], companions: list[Path]) -> tuple[list[Outputs], Path]:
    """Each image's outputs, and the path of the fused graph."""
    target = Path(args.output or ".")
    is_file = not target.is_dir() and (target.suffix.lower() == ".json" or target.exists())
    if len(images) > 1 and (args.picture or (is_file and not args.fuse)):
        raise InputError(f"There are {len(images)} images, so name a folder with -o, and leave out --picture.")
    folder = target.parent if is_file else target
    fused = target if is_file else folder / f"{_FUSED}.graph.json"
    names = output_names(images, companions, [_FUSED] * args.fuse)
    graphs = [folder / f"{name}.graph.json" for name in names]
    if is_file and not args.fuse:
        graphs = [target]
        # A device, such as /dev/stdout, has no place beside it.
        if target.exists() and not target.is_file():
            folder = Path()
        else:
            names = [target.stem.removesuffix(".graph")]
    outputs = []
    for name, graph in zip(names, graphs):
        picture = Path(args.picture or folder / ("graph.png" if graph.stem == "graph" else f"{name}.graph.png"))
        if picture.suffix.lower() not in (".png", ".jpg", ".jpeg"):
            raise InputError(f"The picture must be a .png or .jpg file, not {picture}.")
        outputs.append(Outputs(graph, picture, None if args.masks else folder / f"{name}.masks.png"))
    paths = [path for output in outputs for path in output if path] + [fused] * args.fuse
    # A new folder is made when there is something to put in it, and holds no input.
    paths = [path for path in paths if is_file or folder.exists() or path.parent != folder]
    check_outputs(map(str, paths), map(str, [*images, *companions]))
    return outputs, fused


def _predict_each(
    args: argparse.Namespace, images: list[Path], masks: Companions, depths: Companions, outputs: list[Outputs]
) -> Iterator["Prediction"]:
    """Predict and write each image in turn. Those that fail are reported as they come, and refused at the end."""
    from tqdm import tqdm

    from copasg_models.inference.fusion import NEEDS_SHARED_IDS
    from copasg_models.inference.objects import were_found
    from copasg_models.prediction import predict

    options = {name: getattr(args, name) for name in ("model", "segmenter", "depth_unit", "fov", "threshold", "mode")}
    failed = 0
    for image, output in zip(tqdm(images, unit="image", leave=False, disable=len(images) == 1 or None), outputs):
        try:
            if output.masks and output.masks.exists() and not were_found(output.masks):
                raise InputError(f"{output.masks} is yours and would be lost. Pass it as --masks, or use another -o.")
            prediction = predict(image, masks.of(image), depths.of(image), **options)
        except InputError as error:
            if len(images) == 1:
                raise
            tqdm.write(f"copasg: skipped {image}: {error}", file=sys.stderr)
            failed += 1
            continue
        if args.fuse and not prediction.shared_ids:
            raise InputError(NEEDS_SHARED_IDS)
        _write(prediction, output)
        summary = _summary(prediction.graph) if prediction.graph.objects else f"no object was found in {image}."
        tqdm.write(f"Wrote {', '.join(str(path) for path in output if path)}: {summary}")
        yield prediction
    if failed:
        raise InputError(f"{failed} of {len(images)} images failed{', so nothing was fused' * args.fuse}.")


def _write(prediction: "Prediction", output: Outputs) -> None:
    from copasg_datasets.files import replacing
    from copasg_models.inference.objects import save_found

    output.graph.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as drafts:
        prediction.picture().save(drafts.enter_context(replacing(output.picture)), compress_level=1)
        if output.masks:
            save_found(prediction.positions, prediction.size, drafts.enter_context(replacing(output.masks)))
        prediction.graph.save(output.graph)


def _summary(graph: "SceneGraph") -> str:
    relations = len(graph.relations) + sum(len(view.relations) for view in graph.views)
    return f"{len(graph.objects)} object{'s' * (len(graph.objects) != 1)}, {relations:,} relations."
