"""Long work as steps that run side by side in processes, and of which each finished one is kept."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from copasg_datasets.errors import InputError
from copasg_datasets.files import read_json, replacing
from copasg_datasets.processes.children import ChildDied, child_pool


@dataclass(frozen=True)
class Step:
    """The `action` starts when the steps that it `needs` have finished. Its result must fit in JSON."""

    name: str
    action: Callable[[], Any]
    needs: Sequence[str] = ()


def result_of(folder: Path, name: str) -> Any:
    return read_json(folder / f"{name}.json")


def run_steps(steps: Sequence[Step], folder: Path, workers: int) -> None:
    """Run those steps that have no result in `folder`, each with its output in a log there. Earlier ones go first.

    Several workers have one thread each, and a single one is this process.
    """
    folder.mkdir(parents=True, exist_ok=True)
    waiting = [step for step in steps if not (folder / f"{step.name}.json").is_file()]
    with tqdm(desc="Benchmark", total=len(steps), initial=len(steps) - len(waiting), unit="step") as bar:
        if workers > 1:
            _side_by_side(waiting, folder, workers, bar)
            return
        for step in waiting:
            bar.set_postfix_str(step.name)
            _run(step, folder)
            bar.update()


def _side_by_side(waiting: list[Step], folder: Path, workers: int, bar: tqdm) -> None:
    running: dict[Future[None], Step] = {}
    # Training saves its state when it is told to end.
    with child_pool(workers, gently=True) as call:
        while waiting or running:
            unfinished = {step.name for step in [*waiting, *running.values()]}
            for step in [step for step in waiting if unfinished.isdisjoint(step.needs)][: workers - len(running)]:
                waiting.remove(step)
                running[call(_run, step, folder)] = step
            bar.set_postfix_str(", ".join(step.name for step in running.values()))
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                try:
                    future.result()
                except ChildDied as error:
                    raise InputError("A worker was killed, perhaps for memory. The same command resumes.") from error
                del running[future]
                bar.update()


def _run(step: Step, folder: Path) -> None:
    with open(folder / f"{step.name}.log", "a", encoding="utf-8") as log, redirect_stdout(log), redirect_stderr(log):
        result = step.action()
    with replacing(folder / f"{step.name}.json") as draft:
        draft.write_text(json.dumps(result), "utf-8")
