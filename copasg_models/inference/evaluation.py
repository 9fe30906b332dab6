"""Scoring a model on a dataset's split."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, tee
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from copasg_datasets.errors import InputError
from copasg_datasets.predicates import PREDICATES
from copasg_metrics.protocol import TABLE_3, Protocol
from copasg_metrics.scoring import score_views
from copasg_metrics.views import View
from copasg_models.inference.sgdet import Detection, Segmenter, detect, matched
from copasg_models.modeling.configuration_copasg import LABEL_MODES
from copasg_models.modeling.modeling_copasg import SceneGraphModel
from copasg_models.modeling.processing_copasg import SceneGraphProcessor, collate
from copasg_models.training.cache import Cache, Encoder, Tensors
from copasg_models.training.examples import SceneCopy, examples_of, scenes_of

_PAIRS_AT_ONCE = 12_000

Place = tuple[SceneCopy, int]
Predicted = tuple[np.ndarray, np.ndarray]
"""A view's (N, N, 2, 13) logits and (N, N, 13) parameters."""
Record = tuple[Predicted, dict[str, Any]]
"""A prediction, and the other fields of its `View`."""

RANKED = tuple(name for name in TABLE_3 if name != "next_to")
"""Table 3 has no AP for the distance, so neither label mode's mean has."""


def evaluate(
    model: SceneGraphModel,
    processor: SceneGraphProcessor,
    dataset: str | Path,
    split: str = "test",
    views: int | None = None,
    intrinsics: bool = True,
    cache: str | Path | None = None,
    segmenter: Segmenter | None = None,
    **options: Any,
) -> dict[str, Any]:
    """All metrics, from the true masks without their labels (PredCls), or from those of a `segmenter` (SGDet).

    The top level has the thresholded labels and all 13 predicates, `exists` has the other label mode, and `table_3` the
    means over the columns of the paper's Table 3. `views` scores only so many, evenly spaced. A `cache` folder keeps
    the backbone's features for the next call. The `options` are those of the metrics.
    """
    if tuple(model.config.predicate_names) != PREDICATES:
        raise InputError("The model's predicates are not the dataset's.")
    if Protocol.from_options(options).multi_view and segmenter:
        raise InputError("Several views need the true masks, as a segmenter's have no ids that the views share.")
    encoder, scenes = Encoder(model, processor), scenes_of([dataset], split)
    stored = Cache(encoder, scenes, cache or "", labelled=False)
    if not len(stored):
        raise InputError(f"The split {split!r} of {dataset} has no views.")
    chosen = evenly_spaced(len(stored), views)
    places = [stored.places[index] for index in chosen]
    if cache:
        stored.fill()
    inputs = (cached_inputs(stored, index) for index in chosen) if cache else _fresh_inputs(encoder, places)
    detections: Iterator[Detection] | None = None
    if segmenter:
        examples = chain.from_iterable(examples_of(places))
        first, second = tee((view, detect(segmenter, encoder, one, view)) for one, view in zip(examples, inputs))
        inputs, detections = (view | found["inputs"] for view, found in first), (found for _, found in second)
    predicted = predict_views(model, tqdm(inputs, "Predicting", len(chosen), unit="view"), encoder.dtype, intrinsics)
    protocol = "sgdet" if segmenter else "predcls"
    facts = {"split": split, "views": len(chosen), "protocol": protocol, "intrinsics": intrinsics}
    return score_predictions(places, predicted, detections, **options) | facts


def evenly_spaced(total: int, count: int | None) -> list[int]:
    """`count` of the numbers below `total`, or all of them."""
    count = min(total, count or total)
    return (np.arange(count) * total // max(count, 1)).tolist()


def cached_inputs(cache: Cache, index: int) -> Tensors:
    return cache.read(index, "inputs") | cache.read(index, "features")


def predict_views(
    model: SceneGraphModel, views: Iterable[Tensors], dtype: torch.dtype, intrinsics: bool = True
) -> Iterator[Predicted]:
    for group in _groups(views):
        batch = {name: value.to(model.device) for name, value in collate(group).items()}
        batch["intrinsics"] *= intrinsics
        with torch.no_grad(), torch.autocast(model.device.type, dtype, enabled=dtype != torch.float32):
            outputs = model(**batch)
        for view, logits, parameters in zip(group, outputs.logits.cpu().numpy(), outputs.parameters.cpu().numpy()):
            count = len(view["object_ids"])
            yield logits[:count, :count], parameters[:count, :count]


def records_of(
    places: Sequence[Place], predicted: Iterable[Predicted], detections: Iterable[Detection] | None = None
) -> Iterator[Record]:
    """Each prediction with its truth. With `detections`, the predictions are of their objects."""
    records = zip(predicted, _truths(places))
    if detections is None:
        yield from records
        return
    for (prediction, fields), detection in zip(records, detections):
        scores, parameters, truth = matched(*prediction, fields["truth"], detection)
        yield (scores, parameters), fields | {"truth": truth, "detected": True}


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
    detections: Iterable[Detection] | None = None,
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


def summarise(result: dict[str, Any]) -> str:
    """A result as Markdown tables."""

    def shown(value: float | None, scale: float = 1, digits: int = 1, unit: str = "") -> str:
        return "-" if value is None else f"{value * scale:.{digits}f}{unit}"

    def errors(angle: float | None, distance: float | None) -> list[str]:
        return [shown(angle, unit="°"), shown(distance, digits=3, unit=" m")]

    table, exists = result["table_3"], result["exists"]
    rows = [["", "AP, thresholded", "AP, exists", "Angle error", "Distance error"], ["---", *["---:"] * 4]]
    for name in PREDICATES:
        error = result["mae"].get(name)
        precisions = [shown(result["ap"].get(name), 100), shown(exists["ap"].get(name), 100)]
        rows.append([name, *precisions, *(errors(None, error) if name == "next_to" else errors(error, None))])
    means = [shown(result["map"], 100), shown(exists["map"], 100)]
    rows.append(["mean of all", *means, *errors(result["mae_angle"], result["mae_distance"])])
    means = [shown(table["map_thresholded"], 100), shown(table["map_exists"], 100)]
    rows.append(["mean as in Table 3", *means, *errors(table["mae_angle"], table["mae_distance"])])
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]
    given = "with" if result["intrinsics"] else "without"
    masks = " and with a segmenter's masks" if result["protocol"] == "sgdet" else ""
    facts = f"{result['views']:,} views of the split `{result['split']}`, {given} intrinsics{masks}."
    return "\n".join(
        [*(f"| {' | '.join(line)} |" for line in lines), "", f"{facts} ng-mR@1000: {shown(result['ng_mr'], 100)}."]
    )


def _fresh_inputs(encoder: Encoder, places: Sequence[Place]) -> Iterator[Tensors]:
    for examples in examples_of(places):
        features = encoder.features(examples) if "features" in encoder.keys else [{}] * len(examples)
        yield from (encoder.inputs(example) | more for example, more in zip(examples, features))


def _truths(places: Sequence[Place]) -> Iterator[dict[str, Any]]:
    """Each view's fields of a `View`."""
    for example in chain.from_iterable(examples_of(places)):
        fields = {name: example.row[name] for name in ("scene_id", "view_id")}
        name = "Scene {scene_id}, view {view_id}".format(**fields)
        yield {"name": name, "truth": example.parameters, "ids": example.row["objects"]["id"], **fields}


def _groups(views: Iterable[Tensors]) -> Iterator[list[Tensors]]:
    """Consecutive views, as many as keep a padded batch small."""
    group: list[Tensors] = []
    for view in views:
        most = max(24, *(len(other["object_ids"]) for other in [*group, view]))
        if group and (len(group) + 1) * most**2 > _PAIRS_AT_ONCE:
            yield group
            group = []
        group.append(view)
    if group:
        yield group
