"""Write a dataset's thresholded labels in a format that other scene graph code trains on."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="a folder made by copasg build")
    parser.add_argument("--format", choices=("psg",), default="psg", help="psg: PSG JSON with panoptic PNGs (default)")
    parser.add_argument("-o", "--output", metavar="DIR", required=True, help="a new or empty folder")
    for name, unit, default in (("angle", "degrees", "10 20"), ("distance", "metres", "1 1.2")):
        parser.add_argument(
            f"--{name}",
            nargs=2,
            type=float,
            metavar=("POSITIVE", "NEGATIVE"),
            help=f"in {unit}: positive up to the first, negative past the second (default: {default})",
        )


def run(args: argparse.Namespace) -> None:
    from copasg_datasets.predicates import Thresholds
    from copasg_datasets.storage.psg import export_psg

    limits = {name: tuple(getattr(args, name)) for name in ("angle", "distance") if getattr(args, name)}
    counts = export_psg(args.dataset, args.output, Thresholds(**limits), progress=sys.stderr.isatty())
    views = ", ".join(f"{count:,} {split}" for split, count in counts.items())
    print(f"Wrote {args.output}: {views} views.")
