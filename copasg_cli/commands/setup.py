"""Install a program that needs an environment of its own."""

import argparse
import importlib

INSTALLERS = {
    "infinigen": "copasg_builders.sources.infinigen.environment",
    "vdb": "copasg_builders.proto.vdb_process",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", choices=INSTALLERS, help="vdb: OpenVDB for --vdb; infinigen: for --source infinigen")


def run(args: argparse.Namespace) -> None:
    print(f"Ready in {importlib.import_module(INSTALLERS[args.program]).install()}.")
