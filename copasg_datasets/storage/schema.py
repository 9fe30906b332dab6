"""The columns of the dataset's two configs. Coordinates are metres with +Z up; angles are degrees."""

from typing import Any

from datasets import ClassLabel, Features, Image, List, Value

from copasg_datasets.predicates import PREDICATES


def _floats(*shape: int) -> List | Value:
    return List(_floats(*shape[1:]), length=shape[0]) if shape else Value("float64")


CAMERA = {"intrinsic": _floats(3, 3), "extrinsic": _floats(3, 4), "width": Value("int32"), "height": Value("int32")}

OBJECTS = {
    "id": List(Value("int32")),
    "name": List(Value("string")),
    "label": List(Value("string")),
    "extent": List(_floats(3)),
    "bounds": List(_floats(2, 3)),
    "front": List(_floats(3)),
    "front_known": List(Value("bool")),
}

RELATIONS = {
    "subject": List(Value("int16")),
    "object": List(Value("int16")),
    "predicate": List(ClassLabel(names=list(PREDICATES))),
    "parameter": List(Value("float32")),
}

VIEW_FEATURES = Features(
    {
        "scene_id": Value("string"),
        "view_id": Value("int32"),
        "image": Image(),
        "depth": Image(),
        "normals": Image(),
        "segmentation": Image(),
        "camera": CAMERA,
        "objects": {**OBJECTS, "box": List(List(Value("int32"), length=4)), "area": List(Value("int32"))},
        "relations": RELATIONS,
    }
)

SCENE_FEATURES = Features(
    {
        "scene_id": Value("string"),
        "objects": OBJECTS,
        "relations": RELATIONS,
        "views": List({"camera": CAMERA, "objects": List(Value("int32")), "front_and_left": RELATIONS}),
        "rooms": List({"name": Value("string"), "outline": List(_floats(2)), "floor": _floats(), "ceiling": _floats()}),
        "meshes": Value("large_binary"),
    }
)

FEATURES = {"default": VIEW_FEATURES, "scenes": SCENE_FEATURES}

THRESHOLDED_COLUMNS = Features({"relations": RELATIONS, "ignored": RELATIONS})
"""What takes the place of a view's `relations` in the thresholded variant."""


def as_stored(feature: Any) -> Any:
    """Features as shards hold them: a predicate is its index in one byte, where a `ClassLabel` takes eight.

    Relations are the largest column. `load_dataset` casts them to the features that the card declares.
    """
    if isinstance(feature, dict):
        return type(feature)({name: as_stored(child) for name, child in feature.items()})
    if isinstance(feature, List):
        return List(as_stored(feature.feature), feature.length)
    return Value("int8") if isinstance(feature, ClassLabel) else feature
