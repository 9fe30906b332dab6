"""Run the benchmarks behind docs/results.md: all of them, which takes hours, or the parts that you name.

python -m benchmarks --list
python -m benchmarks reading "scaling --only objects"
python -m benchmarks --input scene=room.glb --input dataset=copasg

A part is any module here that has a `main()`. An input goes to each part that has an argument of that name, and a part
that lacks an input that it needs is left out.
"""

import argparse
import ast
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent


class Part(NamedTuple):
    """`arguments` has each one's flag by name, or None for a positional one. It `needs` some, and `takes` others."""

    summary: str
    arguments: dict[str, str | None]
    needs: list[str]
    takes: list[str]


def find_parts():
    """The parts by name. Their source is only read, since importing them all would take a while."""
    paths = {path.stem: path for path in HERE.glob("[!_]*.py")}
    paths |= {f"scenes.{path.stem}": path for path in HERE.glob("scenes/*.py")}
    paths |= {path.parent.name: path for path in HERE.glob("*/__main__.py")}
    trees = {name: ast.parse(path.read_bytes()) for name, path in sorted(paths.items())}
    return {
        name: describe(tree)
        for name, tree in trees.items()
        if any(isinstance(node, ast.FunctionDef) and node.name == "main" for node in tree.body)
    }


def describe(tree):
    part = Part(" ".join((ast.get_docstring(tree) or "").partition("\n\n")[0].split()), {}, [], [])
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "add_argument":
            word = getattr(call.args[-1], "value", "")
            options = {keyword.arg: getattr(keyword.value, "value", None) for keyword in call.keywords}
            name, positional = word.lstrip("-"), not word.startswith("-")
            part.arguments[name] = None if positional else word
            if options.get("required") or (positional and options.get("nargs") not in ("?", "*")):
                part.needs.append(name)
            elif positional:
                part.takes.append(name)
    return part


def run(name, part, given, inputs):
    """Run one part, with the arguments `given` for it or else its share of the `inputs`. Returns a verdict."""
    if not given:
        if missing := [needed for needed in part.needs if needed not in dict(inputs)]:
            return f"left out: it needs {' '.join(f'--input {needed}=...' for needed in missing)}"
        for argument, flag in part.arguments.items():
            if values := [value for key, value in inputs if key == argument]:
                given += [flag, *values] if flag else values
    print(f"\n# {shlex.join([name, *given])}\n", flush=True)
    return "FAILED" if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *given]) else "done"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", metavar="PART", nargs="*", help="a name, or in quotes a name with its own arguments")
    parser.add_argument("--list", action="store_true", help="show the parts and their inputs, and run nothing")
    parser.add_argument("--input", metavar="NAME=VALUE", action="append", default=[], help="may be repeated")
    args, parts = parser.parse_args(), find_parts()
    inputs = [text.partition("=")[::2] for text in args.input]
    chosen = [shlex.split(text) for text in args.parts or parts]
    if unknown := [name for name, *_ in chosen if name not in parts]:
        parser.error(f"there is no part {unknown[0]!r}. The parts are: {', '.join(parts)}")
    if unknown := [key for key, _ in inputs if not any(key in part.arguments for part in parts.values())]:
        parser.error(f"no part has an input called {unknown[0]!r}; see --list")
    if args.list:
        for name, part in parts.items():
            notes = [
                f" {verb} {', '.join(names)}."
                for verb, names in (("Needs", part.needs), ("Takes", part.takes))
                if names
            ]
            print(f"{name:21}{part.summary}{''.join(notes)}")
        return 0
    verdicts = [(name, run(name, parts[name], given, inputs)) for name, *given in chosen]
    print("", *(f"{name:21}{verdict}" for name, verdict in verdicts), sep="\n")
    return int(any(verdict == "FAILED" for _, verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
