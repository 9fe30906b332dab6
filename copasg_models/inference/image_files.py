"""Which images a command was given, which masks and depth maps go with them, and what their outputs are called."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from copasg_datasets.errors import InputError

_LOSSLESS = (".png", ".tif", ".tiff", ".bmp", ".pgm")
"""The kinds of image that masks and depth maps can be."""
IMAGE_SUFFIXES = (*_LOSSLESS, ".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".avif", ".webp", ".gif", ".ppm")
_NO_PHOTO = re.compile(r"(^|\.)graph\.(png|jpe?g)$|\.(masks|depth)\.png$", re.IGNORECASE)
"""The names of our own pictures, and of masks and depth maps that lie beside their images."""
_ENDINGS = {"masks": "[._-]masks?$", "depth": "[._-]depths?$"}
"""What the stem of a file of each kind may add to its image's name."""
_PHOTO_ENDING = "[._-](colou?r|rgb)$"
"""What the stem of an RGB-D frame's photo has in place of those."""


def list_images(arguments: Sequence[str], companions: Iterable[str | None] = ()) -> list[Path]:
    """The files named, and the images directly in the folders named, each once.

    `companions` are the folders of masks and depth maps. There, room.png beside room.jpg is one of those.
    """
    images = []
    for path in map(Path, arguments):
        if path.is_dir():
            images += [file for file in _files(path, IMAGE_SUFFIXES) if not _NO_PHOTO.search(file.name)]
        # A shell's *.png also matches what an earlier run wrote.
        elif len(arguments) == 1 or not _NO_PHOTO.search(path.name):
            images.append(path)
    if not images:
        raise InputError(f"There is no image in {', '.join(arguments)}. Subfolders are not searched.")
    images = list({os.path.abspath(image): image for image in images}.values())
    names = {(image.parent, name) for image in images for name in _names_of(image)}
    twins = {file for folder in set(companions) if folder and Path(folder).is_dir() for file in _twins(Path(folder))}
    return [image for image in images if image.resolve() not in twins and not _accompanies(image, names)]


def _twins(folder: Path) -> list[Path]:
    """Each room.png beside a room.jpg, unless a file such as room.png.masks.png shows that it is a photo too."""
    files = _files(folder, (*IMAGE_SUFFIXES, ".npy", ".json"))
    photos = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES and not _is_lossless(file)]
    names, owners = {name for photo in photos for name in _names_of(photo)}, set(map(_owner, files))
    twins = (file for file in files if _is_lossless(file) and file.stem.lower() in names)
    return [file.resolve() for file in twins if file.name.lower() not in owners]


def _owner(file: Path) -> str:
    return re.sub("|".join(_ENDINGS.values()), "", file.stem.lower())


def _names_of(image: Path) -> list[str]:
    """What a file that goes with the image may be named after, the most exact first."""
    return [image.name.lower(), image.stem.lower(), re.sub(_PHOTO_ENDING, "", image.stem.lower())]


def _is_lossless(file: Path) -> bool:
    return file.suffix.lower() in _LOSSLESS


def _accompanies(file: Path, names: Container[tuple[Path, str]]) -> bool:
    """Whether it is room_mask.png, or the like, beside one of the `names`. Alone, face_mask.png is a photo."""
    owner = _owner(file)
    return owner != file.stem.lower() and _is_lossless(file) and (file.parent, owner) in names


class Companions:
    """The masks or depth maps of the images: none, one file, or a folder of files named after them.

    For room.jpg and the `kind` depth, that is room.png, room.jpg.png, room.depth.png or room_depth.npy, and the like.
    """

    def __init__(self, source: str | None, kind: str, images: Sequence[Path]) -> None:
        self.source, self.kind = Path(source) if source else None, kind
        self.by_name: dict[str, list[Path]] | None = None
        self.files = [self.source] if self.source else []
        if self.source and not self.source.exists():
            raise InputError(f"Cannot read {source}: there is no such file or folder.")
        if self.source and self.source.is_dir():
            saved = output_names(images)
            self.names_of = {image: [*_names_of(image), name.lower()] for image, name in zip(images, saved)}
            self.names = Counter(name for names in self.names_of.values() for name in set(names))
            suffixes = (*_LOSSLESS, ".npy", ".json") if kind == "masks" else (*_LOSSLESS, ".npy")
            taken = {image.resolve() for image in images}
            self.by_name = defaultdict(list)
            for file in _files(self.source, suffixes):
                stem = file.stem.lower()
                name = stem if stem in self.names else re.sub(_ENDINGS[kind], "", stem)
                if name in self.names and file.resolve() not in taken:
                    self.by_name[name].append(file)
            self.files = [file for files in self.by_name.values() for file in files]
        elif self.source and len(images) > 1 and not self.is_coco:
            raise InputError(f"There are {len(images)} images, so --{kind} must be a folder with a file for each.")

    @property
    def is_coco(self) -> bool:
        return self.kind == "masks" and self.source is not None and self.source.suffix.lower() == ".json"

    def of(self, image: Path) -> Path | None:
        if self.by_name is None:
            return self.source
        present = [name for name in self.names_of[image] if name in self.by_name]
        name = min(present, key=self.names.__getitem__, default="")
        files = self.by_name.get(name, [])
        if len(files) != 1:
            found = " and ".join(file.name for file in files) or "none"
            raise InputError(f"It needs one file of {self.kind} with its name in {self.source}, which has {found}.")
        if self.names[name] > 1:
            raise InputError(f"Several images are called {name}, so it is unclear whose {self.kind} {files[0]} holds.")
        return files[0]


def output_names(images: Sequence[Path], others: Iterable[Path] = (), taken: Iterable[str] = ()) -> list[str]:
    """For each image its stem or, where that would not tell it apart, its file name, and then its folders too.

    An image beside it counts even if this run leaves it out, unless it is among the `others`, which are no photos.
    """
    paths = [Path(os.path.abspath(image)) for image in images]
    folders = {path.parent for path in paths if path.parent.is_dir()}
    beside = {file for folder in folders for file in _files(folder, IMAGE_SUFFIXES)}
    beside -= {Path(os.path.abspath(other)) for other in others}
    neighbours = Counter((file.parent, file.stem.lower()) for file in beside)
    root = os.path.commonpath([path.parent for path in paths])
    names = [path.stem if neighbours[path.parent, path.stem.lower()] < 2 else path.name for path in paths]
    longer = (
        [path.name for path in paths],
        ["-".join(path.relative_to(root).parts) for path in paths],
        [f"{path.name}-{number}" for number, path in enumerate(paths, 1)],
    )
    for candidates in longer:
        # Some file systems ignore letter case.
        counts = Counter(name.lower() for name in (*names, *taken))
        names = [name if counts[name.lower()] == 1 else other for name, other in zip(names, candidates)]
    return names


def _files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Hidden files are left out: macOS writes one beside each image."""
    files = (file for file in folder.iterdir() if file.suffix.lower() in suffixes and not file.name.startswith("."))
    return sorted(file for file in files if not file.is_dir())
