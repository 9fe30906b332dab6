"""The share of a training step that making its batch takes: `python -m benchmarks.loader DATASET [--cache DIR]`."""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

from benchmarks.timing import print_header, print_row
from copasg_models.training.loop import Run
from copasg_models.training.settings import Settings

WARM_UP = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--cache", type=Path, help="features from an earlier run, which saves making them")
    parser.add_argument("--config", help="training settings (default: the one-pass RGB model)")
    parser.add_argument("--steps", type=int, default=20)
    args = parser.parse_args()
    settings = Settings.from_file(args.config) if args.config else Settings(validation_views=0)
    with tempfile.TemporaryDirectory() as folder:
        run = Run([args.dataset], Path(folder, "run"), settings, args.cache or Path(folder, "cache"))
        fetch, loading, steps = type(run.batches).__getitem__, [], []

        def timed_fetch(batches, number):
            start = time.thread_time()
            batch = fetch(batches, number)
            loading.append(time.thread_time() - start)
            return batch

        with mock.patch.object(type(run.batches), "__getitem__", timed_fetch):
            for _ in range(WARM_UP + args.steps):
                start = time.process_time()
                run._step()
                run.progress.step += 1
                steps.append(time.process_time() - start)
        run.close()
    load, step = (1000 * sum(times[WARM_UP:]) / len(times[WARM_UP:]) for times in (loading, steps))
    print_header("Architecture", "Views a batch", "Step, CPU ms", "Its batch, CPU ms", "Share")
    print_row(settings.architecture, settings.batch_size, f"{step:.0f}", f"{load:.1f}", f"{load / step:.1%}")


if __name__ == "__main__":
    main()
