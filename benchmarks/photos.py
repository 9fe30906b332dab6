"""How often predictions for six COCO photos agree with their plainly true and plainly false relations.

    python -m benchmarks.photos FOLDER [--model NAME] [--segmenter NAME] [--errors]

FOLDER holds the photos of COCO 2017 that photo_relations.csv names, and an instances.json with their annotations. The
photos (CC BY 2.0) belong to their photographers, and COCO's annotators drew the masks.

The relations are model-labelled: a vision-language model wrote them down from the photos and masks, before it saw any
prediction. Never change them, and never tune on them. Subjects and objects are COCO's annotation ids. Under the mode
`exists` a relation holds at any angle. Under `thresholded` it is plainly within 10° or 1 m, or plainly past 20° or
1.2 m, and a prediction is judged at the middle of that band.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from benchmarks.timing import cpu_seconds, print_header, print_row
from copasg_datasets.predicates import INDEX, KINDS, PREDICATES, Thresholds
from copasg_metrics.matching import match_masks
from copasg_models.inference.coco import read_coco
from copasg_models.prediction import predict

LABELS = Path(__file__).parent / "data/photo_relations.csv"


def read_labels():
    with LABELS.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [row | {name: int(row[name]) for name in ("image", "subject", "object", "holds")} for row in rows]


def agrees(row, parameters, positions):
    """Whether (N, N, 13) parameters agree with a row, or None if one of its objects has none of the `positions`."""
    if row["subject"] not in positions or row["object"] not in positions:
        return None
    index = INDEX[row["predicate"]]
    limit = np.mean(getattr(Thresholds(), KINDS[index])) if row["mode"] == "thresholded" else np.inf
    return bool(0 <= parameters[positions[row["subject"]], positions[row["object"]], index] <= limit) == row["holds"]


def matched(found, given, annotation_ids):
    """The position of the found object for each annotation that has one, by an IoU over 0.5, whatever its label."""
    scores = [item.score or 0 for item in found.graph.objects]
    masks = [found.positions.astype(int), ["any"] * len(scores), given.positions.astype(int)]
    matches = match_masks(*masks, ["any"] * len(annotation_ids), scores)
    return {annotation_ids[true]: position for position, true in enumerate(matches) if true >= 0}


def share(verdicts):
    """The share that agrees, with Wilson's 95% interval."""
    if not verdicts:
        return "–"
    interval = binomtest(sum(verdicts), len(verdicts)).proportion_ci(method="wilson")
    return f"{np.mean(verdicts):.1%} of {len(verdicts)} ({interval.low:.0%}–{interval.high:.0%})"


def over_photos(rows, verdicts):
    """A 95% interval from resampling whole photos, as a photo's relations share their objects and their errors."""
    images = np.unique([row["image"] for row in rows], return_inverse=True)[1]
    right, judged = (
        np.bincount(images, counted)
        for counted in zip(*((verdict is True, verdict is not None) for verdict in verdicts))
    )
    drawn = np.random.default_rng(0).integers(len(right), size=(10_000, len(right)))
    low, high = np.percentile(right[drawn].sum(1) / np.maximum(judged[drawn].sum(1), 1), [2.5, 97.5])
    return f"{low:.0%}–{high:.0%}"


def report(rows, columns):
    groups = {name: [row["predicate"] == name for row in rows] for name in PREDICATES}
    groups |= {name: [row["holds"] == holds for row in rows] for name, holds in (("true ones", 1), ("false ones", 0))}
    print_header("", *columns)
    for name, chosen in (groups | {"all": [True] * len(rows)}).items():
        kept = (
            [one for one, wanted in zip(column, chosen) if wanted and one is not None] for column in columns.values()
        )
        print_row(name, *map(share, kept))
    print_row("all, resampling photos", *(over_photos(rows, column) for column in columns.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--segmenter")
    parser.add_argument("--errors", action="store_true", help="list the relations that were predicted wrongly")
    args = parser.parse_args()
    labels, instances = read_labels(), args.folder / "instances.json"
    rows, with_masks, without, counts, seconds = [], [], [], [], []
    for image in sorted({row["image"] for row in labels}):
        path, own = args.folder / f"{image:012}.jpg", [row for row in labels if row["image"] == image]
        given = predict(path, instances, model=args.model)
        time, found = cpu_seconds(lambda path=path: predict(path, model=args.model, segmenter=args.segmenter))
        ids = [item.id for item in read_coco(instances, path, given.size)]
        matches = matched(found, given, ids)
        rows += own
        with_masks += [agrees(row, given.graph.to_array(0), dict(zip(ids, range(len(ids))))) for row in own]
        without += [agrees(row, found.graph.to_array(0), matches) for row in own]
        counts.append((len(matches), len(ids), len(found.graph.objects)))
        seconds.append(time)
    columns = {"COCO's masks": with_masks, "Found, matched pairs": without}
    report(rows, columns | {"Found, missed objects wrong": [bool(verdict) for verdict in without]})
    print("Matched {} of COCO's {} objects, and found {} in all.".format(*np.sum(counts, axis=0)))
    print(f"Without masks, the median photo takes {np.median(seconds):.1f} s of CPU time.")
    for name, column in columns.items() if args.errors else ():
        for row, verdict in zip(rows, column):
            if verdict is False:
                print(name, *row.values())


if __name__ == "__main__":
    main()
