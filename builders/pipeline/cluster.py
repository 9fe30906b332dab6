"""The workers of a Dask cluster. They send their shards back, so only the client needs the dataset's folder."""

import logging
import pickle
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager

import cloudpickle

from copasg_builders.pipeline.jobs import Failure, Finished, attempt
from copasg_builders.pipeline.workers import Pool
from copasg_datasets.errors import InputError
from copasg_datasets.extras import needing

CONNECT_SECONDS = 10
# An adaptive cluster grows only while it sees tasks waiting.
MIN_UNDER_WAY = 16

log = logging.getLogger(__name__)


@contextmanager
def cluster_pool(address: str) -> Iterator[Pool]:
    """One scene for each thread of each worker. Dask moves the scenes of a worker that dies to the others."""
    with needing("--scheduler"):
        from distributed import Client, KilledWorker
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    lost = InputError(f"Lost the scheduler at {address}. Finished scenes are kept; the same command resumes the build.")

    def capacity() -> int:
        try:
            return max(MIN_UNDER_WAY, 2 * sum(client.nthreads().values()))
        except (OSError, RuntimeError) as error:
            raise lost from error

    def outcome(future: Future) -> Finished | Failure:
        try:
            return future.result()
        except CancelledError as error:
            raise lost from error
        except KilledWorker:
            return Failure("Every worker that took it died.")
        except Exception as error:
            return Failure(f"A worker could not run it: {error!r}. Is this version of copasg installed there?")

    with client:
        if not client.nthreads():
            log.warning("Waiting for workers to join %s.", address)
        executor = client.get_executor(pure=False)
        # As bytes, because Dask would take a dataclass apart in search of futures.
        yield Pool(lambda *task: executor.submit(build_scene, cloudpickle.dumps(task)), capacity, outcome)


def build_scene(task: bytes) -> Finished | Failure:
    return attempt(*pickle.loads(task))
