"""The `--objects` file that holds an identified scene's guesses, beside all that the user gave."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Container, Mapping
from typing import Any

from copasg_builders.scene import Scene, SceneObject
from copasg_builders.sources.objects.naming import is_anonymous, label_of
from copasg_builders.sources.objects.overrides import name_key
from copasg_datasets.errors import InputError, abridged

Entries = dict[str, dict[str, Any]]
_LOG = logging.getLogger(__name__)


def entries_of(scene: Scene, given: Mapping[str, Mapping[str, Any]]) -> Entries:
    """An entry for each object, and the `given` ones. Fronts are in the file's axes.

    An object that is still unnamed has a null label to fill in. `Cube#2` would then take the label of `Cube`, so it is
    called "object".
    """
    labelled = labelled_in(given)
    entries: Entries = {item.name: {} for item in scene.objects}
    entries |= {name_key(name): dict(entry) for name, entry in given.items()}
    for item in scene.objects:
        entry = entries[item.name]
        if "label" in item.estimated:
            entry["label"] = item.label
        elif is_unnamed(item, labelled):
            entry["label"] = None if namesake_of(item.name) == item.name else "object"
        if "front" in item.estimated and item.front is not None and entry.get("front") is None:
            entry["front"] = (scene.frame.direction_to_file(item.front).round(4) + 0.0).tolist()
        if estimated := [key for key in ("label", "front") if key in item.estimated and entry.get(key) is not None]:
            entry["estimated"] = estimated
    return entries


def labelled_in(given: Mapping[str, Mapping[str, Any]]) -> set[str]:
    """The names that have a label among the entries."""
    return {name_key(name) for name, entry in given.items() if entry.get("label")}


def is_unnamed(item: SceneObject, labelled: Container[str] = ()) -> bool:
    """Whether an object's label is "object", or comes from a name such as `Cube.012` that nobody has `labelled`."""
    is_given = item.name in labelled or namesake_of(item.name) in labelled or "label" in item.estimated
    return item.label == "object" or (is_anonymous(item.label) and item.label == label_of(item.name) and not is_given)


def namesake_of(name: str) -> str:
    """`Cube` for `Cube#2`."""
    return re.sub(r"#\d+$", "", name)


def without_regrouping(entries: Entries, scene: Scene, read: Callable[[Entries], Scene]) -> Entries:
    """The entries under which `read` gives the scene's objects again. It warns if `read` refuses them.

    To name a node in `--objects` makes it an object. So where parts of other objects are called `Mesh` too, an entry
    for the object `Mesh` would take those apart, and shift the numbers of `Mesh#2` and the rest.
    """
    try:
        before, after = _namesakes(scene), _namesakes(read(entries))
    except InputError as error:
        # Only with labels can the reader tell a wrong unit or up axis.
        _LOG.warning("With these labels, the same options will be refused. %s", error)
        return entries
    if shared := [name for name in after - before if name in entries]:
        names = abridged([repr(name) for name in shared], 5)
        _LOG.warning("No entry for %s: parts of other objects have that name, and would come loose.", names)
        return without_regrouping({name: entries[name] for name in entries if name not in shared}, scene, read)
    if changed := [repr(name) for name in (after - before) + (before - after)]:
        _LOG.warning("Naming the objects changes how %s are grouped. Check their entries.", abridged(changed, 5))
    return entries


def to_text(entries: Entries) -> str:
    """JSON with one object on each line."""
    lines = (f"  {json.dumps({name: entry}, ensure_ascii=False)[1:-1]}" for name, entry in entries.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _namesakes(scene: Scene) -> Counter[str]:
    return Counter(namesake_of(item.name) for item in scene.objects)
