"""Scoring a test split of the paper's size through `evaluate`, against a scikit-learn loop over the same arrays.

Each case runs in a process of its own, so that its peak memory is its own. That peak includes the inputs.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.timing import print_header, print_row
from copasg_datasets.predicates import IGNORED, INDEX, PREDICATES, to_labels

BASELINE = "scikit-learn loop"
CASES: dict[str, tuple[tuple[str, ...], int | None, dict[str, Any]]] = {
    BASELINE: ((), None, {}),
    "copasg_map, compute": (("copasg_map",), None, {}),
    "copasg_map, add_batch of 32": (("copasg_map",), 32, {}),
    "copasg_map, exists labels": (("copasg_map",), None, {"mode": "exists"}),
    "copasg_map, 1000 resamples": (("copasg_map",), None, {"bootstrap": 1000}),
    "copasg_ng_mr, compute": (("copasg_ng_mr",), None, {}),
    "copasg_mae, compute": (("copasg_mae",), None, {}),
    "all three, combine": (("copasg_map", "copasg_ng_mr", "copasg_mae"), None, {}),
}
"""The modules, the views per `add_batch` (None for one `compute`) and the options of each case."""


def make_split(views: int, objects: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Scores of a middling model, nearly all distinct, and dense references: 40% of the angles and every distance."""
    random = np.random.default_rng(0)
    shape = (objects, objects, len(PREDICATES))
    scale = np.array([45] * 10 + [5, 0, 0], np.float32)
    share = np.array([0.4] * 10 + [1, 0.08, 0.02], np.float32)
    predictions, references = [], []
    for _ in range(views):
        draw = random.random(shape, np.float32) / share
        truth = np.where(draw < 1, draw * scale, np.float32("nan"))
        truth[np.diag_indices(objects)] = np.nan
        signal = (draw < 0.3) | (truth == 0)
        predictions.append(random.standard_normal(shape, np.float32) + np.float32(2) * signal)
        references.append(truth)
    return predictions, references


def scikit_learn_map(predictions: list[np.ndarray], references: list[np.ndarray]) -> float:
    from sklearn.metrics import average_precision_score

    pairs = ~np.eye(len(references[0]), dtype=bool)
    all_labels = [to_labels(truth) for truth in references]
    precisions = []
    for index in INDEX.values():
        labels = np.concatenate([view[..., index][pairs] for view in all_labels])
        scores = np.concatenate([view[..., index][pairs] for view in predictions])
        precisions.append(average_precision_score(labels[labels != IGNORED], scores[labels != IGNORED]))
    return float(np.mean(precisions))


def run_case(name: str, views: int, objects: int) -> tuple[float, float, float, float | None]:
    """Wall and CPU seconds without imports, the peak of resident memory in GB, and the mAP."""
    import evaluate

    from copasg_metrics import load

    names, batch, options = CASES[name]
    predictions, references = make_split(views, objects)
    if "bootstrap" in options:
        options = options | {"scene_ids": np.arange(views) // 30}
    with TemporaryDirectory() as cache:
        if name == BASELINE:
            import sklearn.metrics  # noqa: F401
        metric = evaluate.combine([load(module, cache_dir=cache) for module in names])
        wall, cpu = time.perf_counter(), time.process_time()
        if name == BASELINE:
            result = {"map": scikit_learn_map(predictions, references)}
        elif batch:
            for start in range(0, views, batch):
                metric.add_batch(predictions[start : start + batch], references[start : start + batch])
            result = metric.compute(**options)
        else:
            result = metric.compute(predictions, references, **options)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return wall, cpu, peak / 1e9, result.get("map")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--views", type=int, default=10_800)
    parser.add_argument("--objects", type=int, default=48)
    args = parser.parse_args()
    scores = args.views * args.objects**2 * len(PREDICATES)
    print(f"{args.views:,} views of {args.objects} objects: {scores:,} scores, {scores * 8 / 1e9:.2f} GB of inputs")
    print_header("Case", "Wall s", "CPU s", "Times faster (wall)", "Times faster (CPU)", "Peak GB", "mAP")
    results = {}
    for name in CASES:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            wall, cpu, peak, score = results[name] = pool.submit(run_case, name, args.views, args.objects).result()
        base_wall, base_cpu, _, base_score = results[BASELINE]
        ratios = f"{base_wall / wall:.1f}", f"{base_cpu / cpu:.1f}"
        print_row(name, f"{wall:.2f}", f"{cpu:.2f}", *ratios, f"{peak:.2f}", score or "")
        if score and base_score and "mode" not in CASES[name][2] and abs(score - base_score) > 1e-9:
            sys.exit("That mAP differs from scikit-learn's.")


if __name__ == "__main__":
    main()
