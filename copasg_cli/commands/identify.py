"""Name a scene's nameless objects by their looks, and write an --objects file with a picture to check it by."""

import argparse
import shlex
from functools import partial
from pathlib import Path

from copasg_cli.options import add_scene_options, check_outputs
from copasg_datasets.errors import InputError

_DEFAULT = "objects.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", metavar="SCENE", help="a scene file, or a folder with one mesh for each object")
    parser.add_argument("-o", "--output", metavar="FILE", help=f"where to write (default: {_DEFAULT}, if it is new)")
    parser.add_argument("--sheet", metavar="FILE", help="where to draw the objects (default: a .png beside the output)")
    add_scene_options(parser)
    parser.add_argument("--model", help="a SigLIP model: a folder or a Hub id (default: siglip-base-patch16-224)")


def run(args: argparse.Namespace) -> None:
    output, sheet = _outputs(args)

    from copasg_builders import read_scene
    from copasg_datasets.files import read_json, replacing
    from copasg_scanning.contact_sheet import draw_sheet, save_sheet
    from copasg_scanning.objects_file import entries_of, is_unnamed, labelled_in, to_text, without_regrouping

    read = partial(read_scene, args.scene, args.up, args.unit)
    scene, given = read(args.objects), read_json(args.objects) if args.objects else {}

    from copasg_scanning.identification import identify_with_portraits

    labelled = labelled_in(given)
    scene, portraits = identify_with_portraits(scene, args.model, labelled)
    entries = without_regrouping(entries_of(scene, given), scene, read)
    with replacing(output) as draft:
        draft.write_text(to_text(entries), encoding="utf-8")
    save_sheet(draw_sheet(scene, portraits, labelled), sheet)
    labels, fronts = (sum(key in item.estimated for item in scene.objects) for key in ("label", "front"))
    unnamed = sum(is_unnamed(item, labelled) for item in scene.objects)
    print(f"Wrote {output}: {len(scene.objects)} objects, {unnamed} unnamed. Guessed {labels} labels, {fronts} fronts.")
    print(f"Check it against {sheet}, and pass it back with --objects {shlex.quote(str(output))}")


def _outputs(args: argparse.Namespace) -> tuple[Path, Path]:
    """A file that the user did not name is never replaced, unless it is an earlier sheet."""
    from copasg_scanning.contact_sheet import is_sheet

    output = Path(args.output or _DEFAULT)
    if not args.output and output.exists():
        raise InputError(f"{output} exists, and may hold your corrections. Name a file with -o.")
    check_outputs([output], [args.scene, args.objects])
    # A device, such as /dev/stdout, has no place beside it.
    beside = output if output.is_file() or not output.exists() else Path(_DEFAULT)
    sheet = Path(args.sheet or beside.with_suffix(".png"))
    check_outputs([sheet], [args.scene, args.objects, output])
    if args.sheet and sheet.suffix.lower() != ".png":
        raise InputError(f"The sheet must be a .png file, not {sheet}.")
    if not args.sheet and sheet.exists() and not is_sheet(sheet):
        raise InputError(f"{sheet} exists, and is no sheet of an earlier run. Name a file with --sheet.")
    return output, sheet
