"""The folders of the `evaluate` modules: where they are installed, and putting them where a bare name finds them."""

from pathlib import Path
from typing import Any

from copasg_datasets.errors import InputError
from copasg_datasets.files import replacing

MODULES = ("copasg_map", "copasg_ng_mr", "copasg_mae")


def module_path(name: str) -> str:
    """The installed folder of a module, with its script and its card."""
    if name not in MODULES:
        raise InputError(f"There is no metric {name!r}. The metrics are: {', '.join(MODULES)}.")
    return str(Path(__file__).resolve().parent / name)


def load(name: str, *arguments: Any, **options: Any) -> Any:
    """`evaluate.load` for one of our modules, from any working directory."""
    import evaluate

    return evaluate.load(module_path(name), *arguments, **options)


def install_modules(folder: str | Path) -> list[Path]:
    """Write each module's script under `folder`, unless it is there, and return those written.

    A script only names a class of the installed package, so it never falls behind an upgrade. The cards would, and
    are not copied. If any place is taken by something else, nothing is written.
    """
    scripts = {Path(folder, name, f"{name}.py"): Path(module_path(name), f"{name}.py").read_bytes() for name in MODULES}
    for path, script in scripts.items():
        for parent in path.parents:
            if _is_taken(parent) and not parent.is_dir():
                raise InputError(f"{parent} is not a folder. Move it away, or name another folder.")
        # Git may have changed the line ends of a script that a user committed.
        if _is_taken(path) and not (path.is_file() and path.read_bytes().splitlines() == script.splitlines()):
            raise InputError(f"{path} is not copasg's script, so nothing was written. Move it, or name another folder.")
    missing = [path for path in scripts if not path.exists()]
    for path in missing:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(scripts[path])
    return missing


def _is_taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()
