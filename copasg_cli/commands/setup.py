"""Install a program that needs an environment of its own."""

import argparse
import importlib

INSTALLERS = {
    "blender": "copasg_builders.sources.blend",
    "infinigen": "copasg_builders.sources.infinigen.environment",
    "vdb": "copasg_builders.proto.vdb_process",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "program",
        choices=INSTALLERS,
        help="blender: for .blend files; infinigen: for --source infinigen; vdb: OpenVDB, for --vdb",
    )


def run(args: argparse.Namespace) -> None:
    print(f"Ready in {importlib.import_module(INSTALLERS[args.program]).install()}.")
