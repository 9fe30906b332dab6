"""What the graph of a scene file lacks, in words that say how to supply it."""

from collections.abc import Iterator

from copasg_builders.frames import Frame
from copasg_datasets.errors import abridged
from copasg_datasets.graph import SceneGraph


def gaps(graph: SceneGraph, file: Frame) -> Iterator[str]:
    """What the graph of a scene in the frame `file` lacks, and how to supply it."""
    if len(graph.objects) == 1:
        yield (
            "The file holds a single object, so it has no relations. If an exporter merged them, export it again "
            "with separate objects (gltfpack needs -kn), or as a folder with one mesh for each."
        )
    elif unknown := [repr(item.name) for item in graph.objects if not item.front_known]:
        names = abridged(unknown, 5)
        ahead = "[0, 0, 1]" if file.up == "y" else "[0, -1, 0]"
        yield (
            f"front, behind, left and right were not measured toward {names}, whose fronts are not known.\n"
            f'Give fronts with --objects FILE, in the scene file\'s axes: {{"NAME": {{"front": {ahead}}}}}'
        )
    if blind := [str(index) for index, view in enumerate(graph.views) if not view.objects]:
        yield f"These cameras see nothing: {', '.join(blind)}. Are they in the file's axes and unit?"
