"""What the graph of a scene file lacks, in words that say how to supply it."""

from collections.abc import Iterator

from copasg_builders.frames import Frame
from copasg_builders.sources.objects.naming import is_anonymous
from copasg_datasets.errors import abridged
from copasg_datasets.graph import SceneGraph


def gaps(graph: SceneGraph, file: Frame) -> Iterator[str]:
    """What the graph of a scene in the frame `file` lacks, and how to supply it."""
    ahead = "[0, 0, 1]" if file.up == "y" else "[0, -1, 0]"
    how = f'with --objects FILE, in the scene file\'s axes: {{"NAME": {{"front": {ahead}}}}}'
    if estimated := [repr(item.name) for item in graph.objects if "front" in item.estimated]:
        yield f"The fronts of {abridged(estimated, 5)} are estimates. Correct them {how}"
    if len(graph.objects) == 1:
        yield (
            "The file holds a single object, so it has no relations. If an exporter merged them, export it again "
            "with separate objects (gltfpack needs -kn), or as a folder with one mesh for each."
        )
    elif unknown := [repr(item.name) for item in graph.objects if not item.front_known]:
        names = abridged(unknown, 5)
        yield (
            f"front, behind, left and right were not measured toward {names}, whose fronts are not known.\n"
            f"Give fronts {how}"
        )
    unnamed = sum(is_anonymous(item.label) for item in graph.objects)
    if 2 * unnamed > len(graph.objects) > 1:
        yield (
            f"The names of {unnamed} of {len(graph.objects)} objects do not say what they are. To name them by their "
            "looks, run `copasg identify SCENE -o objects.json`, and pass that file with --objects."
        )
    if blind := [str(index) for index, view in enumerate(graph.views) if not view.objects]:
        yield f"These cameras see nothing: {', '.join(blind)}. Are they in the file's axes and unit?"
