"""How every Numba kernel is compiled: cached on disk, and free of the GIL so that plain threads use all cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

import numba
import numba.extending

Function = TypeVar("Function", bound=Callable)
Item = TypeVar("Item")
Result = TypeVar("Result")

# Everything but the assumptions that no value is infinite or NaN, which our kernels do not meet.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile a function. Division by zero gives infinity or NaN, as in NumPy."""
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH))


def inner(function: Function) -> Function:
    """Compile a function that only kernels call and that allocates nothing, so it need not count references."""
    options = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy", "fastmath": _FAST_MATH}
    return cast(Function, numba.extending.register_jitable(**options)(function))


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None) -> Iterator[Result]:
    """`map` on a pool of threads, one per core by default."""
    with ThreadPoolExecutor(threads or cores()) as pool:
        yield from pool.map(work, items)
