"""The dataset's folder while a build holds it: the lock, the scenes that it has, and how a new one arrives."""

import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout

from copasg_builders.pipeline.jobs import Finished, Job
from copasg_builders.pipeline.vdb_jobs import vdb_folder
from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json
from copasg_datasets.storage.card import FIGURE, card_text, is_edited, plot_predicates
from copasg_datasets.storage.layout import (
    FORMAT,
    LOCK,
    MANIFEST,
    RECORD,
    digest,
    in_split_order,
    is_whole,
    read_manifest,
)
from copasg_datasets.storage.statistics import Statistics

CARD = "README.md"
DRAFTS = ".copasg-drafts"
ELSEWHERE = "Name another folder with -o"
# A folder with only these is empty to its owner.
_LITTER = {LOCK, DRAFTS, ".DS_Store", "Thumbs.db", "lost+found"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stored:
    """A finished scene: its folder, and the digest of what it was made from."""

    scene_id: str
    split: str
    folder: Path
    inputs: str


class Output:
    """`stored` has the finished scenes by number, `splits` their statistics, and `size` their bytes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.drafts = folder / DRAFTS
        self.manifest: dict[str, Any] = read_manifest(folder) if (folder / MANIFEST).exists() else {}
        self.stored: dict[int, Stored] = {}
        self.splits: dict[str, Statistics] = defaultdict(Statistics)
        self.size = 0
        self._content = 0
        self._damaged: list[Path] = []
        for scene in sorted(folder.glob("data/[!.]*/[!.]*")):
            record = read_json(scene / RECORD) if (scene / RECORD).is_file() and scene.name.isdecimal() else {}
            if record.get("settings") != digest(self.manifest["settings"]) or int(scene.name) in self.stored:
                raise InputError(f"{scene} is not one of this dataset's scenes. Move it out of {folder}.")
            if is_whole(scene, record):
                self._count(scene, record)
            else:
                self._damaged.append(scene)

    def start(self, settings: dict[str, Any], files: list[dict[str, Any]]) -> None:
        """Take the folder for a build whose plan has been checked against it. Nothing is changed before this."""
        shutil.rmtree(self.drafts, ignore_errors=True)
        self.drafts.mkdir(exist_ok=True)
        for scene in self._damaged:
            log.warning("%s is damaged, and is built again.", scene)
            shutil.rmtree(scene.rename(self.drafts / scene.name))
        manifest = {"format": FORMAT, "settings": settings, "files": files}
        if manifest != self.manifest:
            self._replace(MANIFEST, orjson.dumps(manifest, option=orjson.OPT_INDENT_2))
            self.manifest = manifest
        if self.stored and self.content not in self._card():
            self._write_card(figure=False)

    def add(self, job: Job, finished: Finished) -> None:
        record = {**finished.record, "settings": digest(self.manifest["settings"])}
        scene = self.folder / "data" / job.split / f"{job.number:06d}"
        draft = self.drafts / scene.name
        draft.mkdir()
        for config, shard in finished.shards.items():
            _write(draft / f"{config}.arrow", shard)
        _write(draft / RECORD, orjson.dumps(record))
        scene.parent.mkdir(parents=True, exist_ok=True)
        # Fields under this id are those of an earlier version of the scene.
        if (fields := vdb_folder(self.folder, job.scene_id)).exists():
            shutil.rmtree(fields)
        draft.rename(scene)
        self._count(scene, record)
        self._write_card(figure=False)

    def finish(self) -> None:
        """Draw the card's figure, which is too slow to do after every scene."""
        if self.stored and FIGURE not in self._card():
            plot_predicates(self.ordered_splits, self.drafts / FIGURE)
            (self.drafts / FIGURE).replace(self.folder / FIGURE)
            self._write_card(figure=True)

    @property
    def content(self) -> str:
        """A hash of all shards: a sum, so that it costs the same for each scene and ignores their order of arrival."""
        return digest(str(self._content))

    @property
    def ordered_splits(self) -> dict[str, Statistics]:
        return {name: self.splits[name] for name in in_split_order(self.splits)}

    def _count(self, scene: Path, record: dict[str, Any]) -> None:
        split = scene.parent.name
        self.stored[int(scene.name)] = Stored(record["scene_id"], split, scene, record["inputs"])
        self.splits[split] += Statistics.from_dict(record["statistics"])
        self.size += sum(record["bytes"].values())
        self._content += int(digest(split, scene.name, record["digest"]), 16)

    def _card(self) -> str:
        path = self.folder / CARD
        return path.read_text("utf-8", "replace") if path.exists() else ""

    def _write_card(self, figure: bool) -> None:
        if (old := self._card()) and is_edited(old):
            kept = self.folder / f"README.edited-{digest(old)[:8]}.md"
            self._replace(kept.name, (self.folder / CARD).read_bytes())
            log.warning("The card is written anew. Your edited one is kept as %s.", kept)
        self._replace(CARD, card_text(self.ordered_splits, self.content, self.manifest["settings"], figure).encode())

    def _replace(self, name: str, data: bytes) -> None:
        _write(self.drafts / name, data)
        (self.drafts / name).replace(self.folder / name)


@contextmanager
def open_output(folder: Path) -> Iterator[Output]:
    """Lock a folder that is new, empty or a dataset. If it gains no scene, it is left as it was found."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"The output {folder} is a file. {ELSEWHERE}.")
    found = sorted(set(os.listdir(folder)) - _LITTER) if folder.exists() else []
    if MANIFEST in found:
        read_manifest(folder)
    elif found:
        raise InputError(f"The output {folder} is not a copasg dataset, and holds files ({found[0]}). {ELSEWHERE}.")
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"Another build is writing {folder}. Wait for it to end. Or: {ELSEWHERE.lower()}.") from error
    with lock:
        was_empty = not (folder / MANIFEST).exists()
        try:
            yield Output(folder)
        finally:
            shutil.rmtree(folder / DRAFTS, ignore_errors=True)
            if was_empty and not any(folder.glob("data/*/*")):
                shutil.rmtree(folder / "data", ignore_errors=True)
                (folder / MANIFEST).unlink(missing_ok=True)
                (folder / LOCK).unlink(missing_ok=True)
                with suppress(OSError):
                    for path in created:
                        path.rmdir()


def _write(path: Path, data: Any) -> None:
    """Write to the disk itself: a rename that follows must not survive a power cut that the data does not."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
