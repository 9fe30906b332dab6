"""Options that several subcommands share."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from copasg_datasets.errors import InputError
from copasg_datasets.units import METRES_PER_UNIT


def count(text: str) -> int:
    """An argparse type: a whole number of at least 1."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)


def add_frame_options(parser: argparse.ArgumentParser, prefix: str, whose: str) -> None:
    parser.add_argument(f"--{prefix}up", choices=("y", "z"), type=str.lower, help=f"{whose} up axis")
    parser.add_argument(f"--{prefix}unit", choices=METRES_PER_UNIT, type=str.lower, help=f"{whose} unit")


def add_scene_options(parser: argparse.ArgumentParser) -> None:
    """How to read a scene file: the arguments of `read_scene`."""
    add_frame_options(parser, "", "the file's")
    parser.add_argument("--objects", metavar="FILE", help="JSON with labels and fronts, by object name")


def add_view_options(parser: argparse.ArgumentParser) -> None:
    """Where to look from: the user's cameras, or a number of cameras that we place."""
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--cameras", metavar="FILE", help="JSON with your cameras, in the file's axes and unit")
    group.add_argument("--views", metavar="N", type=count, help="place N cameras in free space")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="seed for all that is random (default: 0)")


def add_database_options(parser: argparse.ArgumentParser) -> None:
    """Which view of a graph is loaded, and into which database."""
    parser.add_argument("--view", metavar="N", type=int, help="the view whose camera counts (default: the first, 0)")
    parser.add_argument(
        "--neo4j", metavar="URI", help="use this Neo4j server, with NEO4J_USERNAME and NEO4J_PASSWORD if they are set"
    )


def add_llm_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--llm",
        metavar="MODEL",
        help="what reads plain words in place of the small local model: any model of `transformers`, or one on an "
        "OpenAI-compatible server, as in phi4@http://localhost:11434/v1 (a key goes in COPASG_LLM_KEY)",
    )


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work is done, a file that cannot be written or that would replace an input."""
    taken = {Path(path).resolve() for path in inputs if path}
    for output in (Path(path) for path in outputs if path):
        if output.is_dir() or not output.parent.is_dir():
            raise InputError(f"Cannot write {output}: name a file in a folder that exists.")
        if output.resolve() in taken:
            raise InputError(f"{output} is already an input or an output of this command. Name another file.")
        taken.add(output.resolve())
