"""Local worker processes, and the loop that keeps them or a cluster busy.

`multiprocessing` would run the caller's script again in each worker, and its pools neither say which job killed a
worker nor end when their parent is killed. So each worker is a plain subprocess, which reads pickled jobs from a pipe.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import cloudpickle

from copasg_builders.pipeline.jobs import Failure, Task, attempt

SomeTask = TypeVar("SomeTask", bound=Task)

_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# The caller's search path finds the caller's copy of this package, and the module of a generator of theirs.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


@dataclass(frozen=True)
class Pool:
    """`submit(job)` starts a job, `capacity()` says how many to have under way, and `outcome(future)` ends one."""

    submit: Callable[[Task], Future]
    capacity: Callable[[], int]
    outcome: Callable[[Future], Any] = Future.result

    def run(
        self, jobs: Iterable[SomeTask], meanwhile: Callable[[], object] = lambda: None
    ) -> Iterator[tuple[SomeTask, Any]]:
        """Each job's result or `Failure`, as it ends. Few are under way at once, so that results cannot pile up.

        `meanwhile()` runs once the first jobs have started.
        """
        waiting = iter(jobs)
        running: dict[Future, SomeTask] = {}

        def fill() -> None:
            for job in islice(waiting, max(self.capacity() - len(running), 0)):
                running[self.submit(job)] = job

        fill()
        meanwhile()
        while running:
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            yield running.pop(future), self.outcome(future)
            fill()


@contextmanager
def local_pool(processes: int, threads: int, scratch: Path, progress: bool) -> Iterator[Pool]:
    """`processes` workers with `threads` threads each. One that dies fails its job, and is replaced."""
    workers = [_Worker() for _ in range(processes)]
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(message: bytes) -> Any:
        worker = idle.get()
        try:
            return worker.ask(message)
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(processes) as executor:
        try:
            # One job more than workers, so that none waits while a scene is written.
            yield Pool(
                lambda job: executor.submit(run, cloudpickle.dumps((job, threads, scratch, progress))),
                lambda: processes + 1,
            )
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.close()


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen | None = None
        self._closed = False
        self._lock = threading.Lock()

    def ask(self, message: bytes) -> Any:
        with self._lock:
            if self._closed:
                return Failure("The build was stopped.")
            if self._process is None or self._process.poll() is not None:
                self._stop()
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _START, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env={**os.environ, **_ONE_THREAD},
                    start_new_session=True,
                )
            process = self._process
        requests, replies = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        try:
            pickle.dump(message, requests)
            requests.flush()
            return pickle.load(replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit code {status}"
            advice = " If memory ran out, use fewer --workers." if status == -signal.SIGKILL else ""
            return Failure(f"Its worker died ({cause}).{advice}")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._stop()

    def _stop(self) -> None:
        """End the process and any that it started, such as Blender."""
        if self._process is not None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            with suppress(BrokenPipeError), self._process:
                pass


def serve() -> None:
    """A worker's life. The pipe closes when the parent ends in any way, and then the worker's process group ends."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What a generator or its subprocess prints or reads must not touch the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                messages.put(pickle.load(requests))
        finally:
            os.killpg(0, signal.SIGKILL)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(attempt(*pickle.loads(messages.get())), replies, protocol=5)
        replies.flush()
