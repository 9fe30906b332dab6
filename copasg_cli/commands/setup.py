"""Install a program that needs an environment of its own."""

import argparse
from pkgutil import resolve_name

INSTALLERS = {
    "blender": "copasg_builders.sources.blender.environments:BLENDER",
    "infinigen": "copasg_builders.sources.blender.environments:INFINIGEN",
    "vdb": "copasg_builders.placement.vdb_process",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "program",
        choices=INSTALLERS,
        help="blender: for .blend files; infinigen: for --source infinigen; vdb: OpenVDB, for --vdb",
    )


def run(args: argparse.Namespace) -> None:
    print(f"Ready in {resolve_name(INSTALLERS[args.program]).install()}.")
