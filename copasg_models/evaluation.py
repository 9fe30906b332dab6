"""Scoring a model on a dataset's split."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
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
from copasg_models.cache import Cache, Encoder, Tensors
from copasg_models.configuration_copasg import LABEL_MODES
from copasg_models.examples import Example, SceneCopy, scenes_of
from copasg_models.modeling_copasg import SceneGraphModel
from copasg_models.processing_copasg import SceneGraphProcessor, collate

_PAIRS_AT_ONCE = 12_000

Place = tuple[SceneCopy, int]
Predicted = tuple[np.ndarray, np.ndarray]
"""A view's (N, N, 2, 13) logits and (N, N, 13) parameters."""


def evaluate(
    model: SceneGraphModel,
    processor: SceneGraphProcessor,
    dataset: str | Path,
    split: str = "test",
    views: int | None = None,
    intrinsics: bool = True,
    cache: str | Path | None = None,
    **options: Any,
) -> dict[str, Any]:
    """All metrics, from the true masks without their labels. The `options` are those of the metrics.

    The top level has the thresholded labels and all 13 predicates, `exists` has the other label mode, and `table_3` the
    means over the columns of the paper's Table 3. `views` scores only so many, evenly spaced. A `cache` folder keeps
    the backbone's features for the next call.
    """
    if tuple(model.config.predicate_names) != PREDICATES:
        raise InputError("The model's predicates are not the dataset's.")
    Protocol.from_options(options)
    encoder, scenes = Encoder(model, processor), scenes_of([dataset], split)
    stored = Cache(encoder, scenes, cache or "", labelled=False)
    if not len(stored):
        raise InputError(f"The split {split!r} of {dataset} has no views.")
    chosen = evenly_spaced(len(stored), views)
    places = [stored.places[index] for index in chosen]
    if cache:
        stored.fill()
    inputs = (cached_inputs(stored, index) for index in chosen) if cache else _fresh_inputs(encoder, places)
    predicted = predict_views(model, tqdm(inputs, "Predicting", len(chosen), unit="view"), encoder.dtype, intrinsics)
    facts = {"split": split, "views": len(chosen), "protocol": "predcls", "intrinsics": intrinsics}
    return score_predictions(places, predicted, **options) | facts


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


def score_predictions(places: Sequence[Place], predicted: Iterable[Predicted], **options: Any) -> dict[str, Any]:
    """The result of `evaluate`. The predictions wait in a temporary file, since each label mode reads them anew."""
    with TemporaryFile() as file:
        for prediction, truth in zip(predicted, _truths(places)):
            pickle.dump((prediction, truth), file)

        def replay(mode: str) -> Iterator[View]:
            file.seek(0)
            for _ in places:
                (logits, parameters), truth = pickle.load(file)
                scores = logits[:, :, LABEL_MODES.index(mode)]
                yield View(predicted={"scores": scores, "parameters": parameters}, **truth)

        def scored(metrics: list[str], mode: str, **more: Any) -> dict[str, Any]:
            return score_views(replay(mode), metrics, Protocol.from_options({"mode": mode, **options, **more}))

        # Table 3 has no AP for the distance, so neither label mode's mean has.
        ranked = [name for name in TABLE_3 if name != "next_to"]
        table: dict[str, Any] = {}
        for mode in LABEL_MODES:
            found = scored(["map"], mode, mean_over=ranked)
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
    facts = f"{result['views']:,} views of the split `{result['split']}`, {given} intrinsics."
    return "\n".join(
        [*(f"| {' | '.join(line)} |" for line in lines), "", f"{facts} ng-mR@1000: {shown(result['ng_mr'], 100)}."]
    )


def _examples(places: Sequence[Place]) -> Iterator[list[Example]]:
    """The views, a scene at a time."""
    for scene, group in groupby(places, lambda place: place[0]):
        examples = scene.examples()
        yield [examples[view] for _, view in group]


def _fresh_inputs(encoder: Encoder, places: Sequence[Place]) -> Iterator[Tensors]:
    for examples in _examples(places):
        features = encoder.features(examples) if "features" in encoder.keys else [{}] * len(examples)
        yield from (encoder.inputs(example) | more for example, more in zip(examples, features))


def _truths(places: Sequence[Place]) -> Iterator[dict[str, Any]]:
    """Each view's fields of a `View`."""
    for example in chain.from_iterable(_examples(places)):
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
