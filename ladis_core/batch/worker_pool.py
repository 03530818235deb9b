"""Run job groups in worker processes. Threads would not do, because much of an edit holds the GIL."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from ladis_core.batch.job_executor import JobExecutor, JobGroup, JobOutput

if TYPE_CHECKING:
    from ladis_core.editor import Editor

MAX_WORKER_COUNT = 8
MIN_JOBS_PER_WORKER = 16  # with fewer, starting a worker takes longer than it saves
MAX_CONCURRENT_INPUT_BYTES = 100_000_000  # editing a file of this size takes gigabytes of memory

_worker_executor: JobExecutor  # set only in worker processes


def choose_worker_count(job_count: int, max_file_size: int) -> int:
    """Return the number of workers that suits the cores, `job_count` and the largest input's size in bytes."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory_limit = MAX_CONCURRENT_INPUT_BYTES // max(max_file_size, 1)
    return max(1, min(core_count, MAX_WORKER_COUNT, job_count // MIN_JOBS_PER_WORKER, memory_limit))


class WorkerPool:
    """Runs groups in this process if `worker_count` is 1. Otherwise `create_editor` must be picklable."""

    def __init__(self, create_editor: Callable[[], "Editor"], worker_count: int) -> None:
        self._local_executor = JobExecutor(create_editor)
        self._worker_count = worker_count
        if worker_count > 1:
            context = multiprocessing.get_context("spawn")
            worker_connection, self._parent_connection = context.Pipe(duplex=False)
            self._pool = ProcessPoolExecutor(
                worker_count, context, _initialize_worker, (create_editor, worker_connection, gc.get_threshold()[0])
            )

    def close(self) -> None:
        """Stop the workers, without waiting for their current groups."""
        if self._worker_count > 1:
            self._parent_connection.close()
            self._pool.shutdown(cancel_futures=True)

    def run_group(self, group: JobGroup) -> Iterator[JobOutput]:
        """Submit `group`, and return a blocking iterator over the outputs of its pending jobs."""
        if self._worker_count > 1:
            return _iterate_outputs(self._pool.submit(_execute_group, group))
        return self._local_executor.execute_group(group)

    def run_groups(self, groups: Iterable[JobGroup]) -> Iterator[tuple[JobGroup, Iterator[JobOutput]]]:
        """Yield each of `groups` with its outputs, in order, with fewer than two groups in flight for each worker."""
        submitted_groups: deque[tuple[JobGroup, Iterator[JobOutput]]] = deque()
        for group in groups:
            submitted_groups.append((group, self.run_group(group)))
            if len(submitted_groups) >= 2 * self._worker_count - 1:
                yield submitted_groups.popleft()
        while submitted_groups:
            yield submitted_groups.popleft()


def _iterate_outputs(future: Future[list[JobOutput]]) -> Iterator[JobOutput]:
    yield from future.result()


def _initialize_worker(create_editor: Callable[[], "Editor"], connection: Connection, gc_threshold: int) -> None:
    global _worker_executor
    gc.set_threshold(gc_threshold)  # A spawned process does not inherit it, and it shortens the import of torch.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl+C.
    threading.Thread(target=_exit_on_close, args=(connection,), daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = "1"  # for torch, which is not imported yet
    threadpool_limits(1)
    _worker_executor = JobExecutor(create_editor)


def _exit_on_close(connection: Connection) -> None:
    """End this process when the parent's end of `connection` closes, which it does even if the parent is killed."""
    wait([connection])
    os._exit(0)


def _execute_group(group: JobGroup) -> list[JobOutput]:
    return list(_worker_executor.execute_group(group))
