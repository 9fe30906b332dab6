"""How often questions and placement requests in plain words get the right answer, and how long each takes."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from scipy.stats import binomtest
from tqdm import tqdm

import copasg_reasoning
from benchmarks.questions.judging import answers_question, fulfils_request
from benchmarks.questions.scenes import graph_of, scene_of
from benchmarks.questions.sets import KINDS, SPLITS, Item, answers_of, items_of, record
from copasg_datasets.errors import InputError


class Result(NamedTuple):
    item: Item
    right: bool
    given: str
    wanted: str
    wall: float
    cpu: float


def ask_questions(split: str, every: int, **options: Any) -> Iterator[Result]:
    def ask(item: Item) -> Any:
        return copasg_reasoning.ask(graph_of(item.scene), item.words, view=0, **options)

    items = items_of(split, "questions")[::every]
    for item, expected, (answer, *seconds) in zip(items, answers_of(split)[::every], _timed(ask, items)):
        if isinstance(answer, InputError):
            yield Result(item, False, f"error: {answer}", str(expected), *seconds)
        else:
            right = answers_question(item.scene, expected, answer.rows, answer.note)
            yield Result(item, right, answer.note or f"{answer.query} -> {answer.rows[:12]}", str(expected), *seconds)


def make_requests(split: str, every: int, **options: Any) -> Iterator[Result]:
    def translate(item: Item) -> str:
        return copasg_reasoning.to_expression(item.words, scene_of(item.scene), **options)

    items = items_of(split, "requests")[::every]
    for item, (answer, *seconds) in zip(items, _timed(translate, items)):
        right = fulfils_request(item.scene, item.truth, None if isinstance(answer, InputError) else answer)
        yield Result(item, right, str(answer), item.truth, *seconds)


def report(kind: str, results: Sequence[Result], in_detail: bool) -> Iterator[str]:
    """Accuracy with its 95% Wilson interval, and median times. In detail, also each miss."""
    for result in results if in_detail else ():
        if not result.right:
            yield f"MISS {result.item.scene}: {result.item.words}\n  got    {result.given}\n  wanted {result.wanted}"
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.item.category, []).append(result)
    for name, group in {**groups, f"all {kind}": results}.items():
        right = sum(result.right for result in group)
        low, high = binomtest(right, len(group)).proportion_ci(method="wilson")
        yield f"{name:22} {right:3} of {len(group):3} {right / len(group):7.1%}  ({low:.0%} to {high:.0%})"
    wall, cpu = (statistics.median(getattr(result, clock) for result in results) for clock in ("wall", "cpu"))
    yield f"median once loaded: {wall:.2f} s of wall time, {cpu:.2f} s of CPU time in this process\n"


def _timed(work: Callable[[Item], Any], items: Sequence[Item]) -> Iterator[tuple[Any, float, float]]:
    """Each item's answer or InputError, with wall and CPU seconds. Loading falls on the first, which a median hides."""
    for item in tqdm(items, leave=False, disable=None):
        scene_of(item.scene)
        wall, cpu = time.perf_counter(), time.process_time()
        try:
            answer = work(item)
        except InputError as error:
            answer = error
        yield answer, time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="validation", help="test prints no item, only totals")
    parser.add_argument("--llm", help="a model or an address, as for `copasg ask`")
    parser.add_argument("--plain", action="store_true", help="the paper's way: a plain prompt, and free decoding")
    parser.add_argument("--only", choices=KINDS)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="score only every Nth item")
    parser.add_argument("--record", action="store_true", help="write the split's answers again, and score nothing")
    args = parser.parse_args()
    if args.record:
        return record(args.split)
    for kind, run in zip(KINDS, (ask_questions, make_requests)):
        if args.only in (None, kind):
            results = list(run(args.split, args.every, llm=args.llm, plain=args.plain))
            print(*report(kind, results, args.split == "validation"), sep="\n", flush=True)


if __name__ == "__main__":
    main()
