"""A real `copasg build` of generated scenes: its speed, size, memory and contents, and where a view's CPU time goes.

python -m benchmarks.building [--scenes 300] [--views 30] [-o copasg]
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pyarrow as pa

from benchmarks.timing import COPASG, run_command
from copasg_builders.compiled import cores
from copasg_builders.pipeline import plans, scene_shards
from copasg_builders.pipeline.jobs import Job
from copasg_builders.pipeline.output import Output
from copasg_builders.pipeline.sources import SOURCES
from copasg_datasets import PREDICATES
from copasg_datasets.storage.statistics import Statistics

STAGES = [
    (scene_shards, "Caster", "prepare ray casting and lighting"),
    (scene_shards, "Renderer", "prepare ray casting and lighting"),
    (scene_shards, "place_cameras", "place cameras"),
    (scene_shards.Renderer, "render", "render"),
    (scene_shards, "encode_view", "encode images"),
    (scene_shards, "measure", "measure relations"),
    (scene_shards, "scene_row", "pack meshes"),
]


def profile(scenes, views, seed):
    """CPU milliseconds a view by stage, for the build's first scenes on one thread, after one that warms up."""
    spent = Counter()

    def timed(function, stage):
        def call(*arguments, **options):
            start = time.process_time()
            result = function(*arguments, **options)
            spent[stage] += time.process_time() - start
            return result

        return call

    source = SOURCES["rooms"]
    request = plans.Request(source, (), scenes + 1, None, seed, views, None, "builtin", {})
    with ExitStack() as stack:
        empty = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        jobs: list[Job] = plans.make_plan(request, Output(empty)).jobs
        scene_shards.build_scene(replace(jobs.pop(), views=2), empty)
        for owner, name, stage in STAGES:
            stack.enter_context(mock.patch.object(owner, name, timed(getattr(owner, name), stage)))
        start = time.process_time()
        for job in jobs:
            scene_shards.build_scene(replace(job, make=timed(job.make, "generate the room")), empty)
        spent["rows, shards and statistics"] = time.process_time() - start - spent.total()
    return {stage: seconds * 1000 / (scenes * views) for stage, seconds in spent.most_common()}


def column_bytes(folder):
    sizes = Counter()
    for shard in folder.glob("data/*/*/*.arrow"):
        table = pa.ipc.open_stream(pa.memory_map(str(shard))).read_all()
        sizes.update({f"{shard.stem}.{name}": table[name].nbytes for name in table.column_names})
    return sizes


def report_contents(folder):
    """Print the size and the contents of a dataset, and return its statistics."""
    splits, total = Output(folder).ordered_splits, Statistics()
    for split in splits.values():
        total += split
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    megabytes = size / 1e6
    print(f"\n{total.scenes:,} scenes, {total.views:,} views, {megabytes:,.0f} MB")
    print(f"{megabytes / total.views:.3f} MB a view")
    for name, count in column_bytes(folder).most_common(8):
        print(f"  {name:34}{count / 1e3 / total.views:7.1f} kB a view")
    columns = {**splits, "all": total}
    print(f"\n{'':24}" + "".join(f"{name:>13}" for name in columns))
    print(f"{'visible objects a view':24}" + "".join(f"{s.objects_per_view:13.1f}" for s in columns.values()))
    print(f"{'pair coverage':24}" + "".join(f"{s.coverage:13.1%}" for s in columns.values()))
    for name in PREDICATES:
        print(f"{'positive ' + name:24}" + "".join(f"{s.positive[name]:13,}" for s in columns.values()))
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=300)
    parser.add_argument("--views", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--profile", metavar="N", type=int, default=3, help="scenes to time by stage (default: 3)")
    parser.add_argument("-o", "--output", type=Path, help="keep the dataset in this new folder")
    args = parser.parse_args()
    if args.output and args.output.exists():
        parser.error(f"{args.output} exists, and a resumed build would not be a fair timing")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.output or Path(scratch, "copasg")
        if args.scenes:
            sizes = "--scenes", args.scenes, "--views", args.views, "--seed", args.seed
            cpu, wall, peak = run_command(COPASG, "build", "-o", folder, *sizes)
            total = report_contents(folder)
            print(f"\n{wall:,.0f} s on {cores()} cores: {total.views / wall:.2f} views a second")
            print(f"{cpu * 1000 / total.views:.0f} ms of CPU a view, start-up included")
            print(f"{peak:,.0f} MB of peak memory, all processes together")
    if args.profile:
        stages = profile(args.profile, args.views, args.seed)
        print(f"\nCPU time a view, over {args.profile} scenes: {sum(stages.values()):.0f} ms")
        for stage, milliseconds in stages.items():
            print(f"  {stage:34}{milliseconds:7.1f} ms")


if __name__ == "__main__":
    main()
