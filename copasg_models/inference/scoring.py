"""Scoring the predictions for a dataset's views against their truth."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from copasg_metrics.matching import mask_ious, match_masks
from copasg_metrics.protocol import TABLE_3, Protocol
from copasg_metrics.scoring import score_views
from copasg_metrics.views import View
from copasg_models.data.views import Example, Place, examples_at
from copasg_models.inference.segmenter import Segments
from copasg_models.inference.sgdet import Detection, matched
from copasg_models.modeling.configuration_copasg import LABEL_MODES

Predicted = tuple[np.ndarray, np.ndarray]
"""A view's (N, N, 2, 13) logits and (N, N, 13) parameters."""
Record = tuple[Predicted, dict[str, Any]]
"""A prediction, and the other fields of its `View`."""

RANKED = tuple(name for name in TABLE_3 if name != "next_to")
"""Table 3 has no AP for the distance, so neither label mode's mean has."""


def records_of(
    places: Sequence[Place], predicted: Iterable[Predicted], detections: Iterator[Detection] | None = None
) -> Iterator[Record]:
    """Each prediction with its truth. With `detections`, the predictions are of their objects."""
    for (scores, parameters), example in zip(predicted, examples_at(places)):
        row, truth = example.row, example.parameters
        fields = {"scene_id": row["scene_id"], "view_id": row["view_id"], "ids": row["objects"]["id"]}
        fields["name"] = f"Scene {row['scene_id']}, view {row['view_id']}"
        if detections is not None:
            scores, parameters, truth = matched(scores, parameters, truth, next(detections))
        yield (scores, parameters), fields | {"truth": truth, "detected": detections is not None}


def score_records(records: Iterable[Record], metrics: Sequence[str], **options: Any) -> dict[str, Any]:
    """Some `metrics`, from the flags of the `options`' label mode."""
    protocol = Protocol.from_options(options)
    flag = LABEL_MODES.index(protocol.mode)
    views = (
        View(predicted={"scores": scores[:, :, flag], "parameters": parameters}, **fields)
        for (scores, parameters), fields in records
    )
    return score_views(views, metrics, protocol)


def score_predictions(
    places: Sequence[Place],
    predicted: Iterable[Predicted],
    detections: Iterator[Detection] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The result of `evaluate`. The predictions wait in a temporary file, since each label mode reads them anew."""
    with TemporaryFile() as file:
        for record in records_of(places, predicted, detections):
            pickle.dump(record, file)

        def scored(metrics: list[str], mode: str, **more: Any) -> dict[str, Any]:
            file.seek(0)
            return score_records((pickle.load(file) for _ in places), metrics, **{"mode": mode, **options, **more})

        table: dict[str, Any] = {}
        for mode in LABEL_MODES:
            found = scored(["map"], mode, mean_over=RANKED)
            table |= {f"map_{mode}{key[3:]}": found[key] for key in ("map", "map_ci") if key in found}
        errors = scored(["mae"], "exists", mean_over=TABLE_3)
        table |= {key: value for key, value in errors.items() if key.startswith(("mae_angle", "mae_distance"))}
        return scored(["map", "ng_mr", "mae"], "thresholded") | {"exists": scored(["map"], "exists"), "table_3": table}


def score_segments(found: Iterable[Segments], examples: Iterable[Example]) -> dict[str, float]:
    """`recall`, `precision` and `panoptic_quality`, pooled over all objects. A match is as in SGDet."""
    hits, predicted, true, overlap = 0, 0, 0, 0.0
    for segments, example in zip(found, examples, strict=True):
        labels, masks = example.row["objects"]["label"], example.masks.astype(int)
        matches = match_masks(segments.masks, segments.labels, masks, labels)
        ious = mask_ious(segments.masks.astype(int), len(segments.labels), masks, len(labels))
        overlap += float(ious[matches >= 0, matches[matches >= 0]].sum())
        hits, predicted, true = hits + int((matches >= 0).sum()), predicted + len(matches), true + len(labels)
    quality = 2 * overlap / max(predicted + true, 1)
    return {"recall": hits / max(true, 1), "precision": hits / max(predicted, 1), "panoptic_quality": quality}
