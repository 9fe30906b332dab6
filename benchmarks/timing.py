"""CPU time and memory, for every benchmark."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

COPASG = Path(sys.executable).with_name("copasg")


def cpu_seconds(work, repeats=1):
    """The least CPU time, over all threads, that `work()` takes, and its result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def run_command(*command, **options):
    """The CPU seconds, wall seconds and peak megabytes of a command that must succeed, with the processes it starts."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as errors:
        process = psutil.Popen([str(part) for part in command], stdout=subprocess.DEVNULL, stderr=errors, **options)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(min(0.2, (time.perf_counter() - start) / 20))
        _, status, usage = ended
        if status:
            errors.seek(0)
            ending = errors.read()[-2000:].decode(errors="replace")
            raise SystemExit(f"{command} ended with {os.waitstatus_to_exitcode(status)}:\n{ending}")
    # The kernel's own peak misses nothing between two looks, but it starts from the peak of this process.
    if usage.ru_maxrss > 1.02 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peak = max(peak, 1024 * usage.ru_maxrss)
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start, peak / 1e6


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row("---", *["--:"] * (len(cells) - 1))
