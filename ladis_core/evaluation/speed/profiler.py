"""Measures wall time and peak memory."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from ladis_core.errors import LadisError

_PROCESS_DIRECTORY = Path("/proc/self")


class Profiler:
    """Records the wall seconds and the process's peak megabytes for each run of a named block."""

    def __init__(self) -> None:
        self.runs: dict[str, list[tuple[float, float]]] = defaultdict(list)

    @contextmanager
    def profile_block(self, name: str) -> Iterator[None]:
        """Append one run to `runs[name]`. A LadisError is suppressed, and recorded as NaN."""
        with suppress(OSError):
            (_PROCESS_DIRECTORY / "clear_refs").write_text("5")  # resets the peak resident set size on Linux
        start_time = _read_synchronized_clock()
        try:
            yield
        except LadisError:
            self.runs[name].append((math.nan, math.nan))
        else:
            self.runs[name].append((_read_synchronized_clock() - start_time, _read_peak_megabytes()))


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the wall time of one call of `function`, including the CUDA work that it queues."""
    start_time = _read_synchronized_clock()
    function()
    return _read_synchronized_clock() - start_time


def _read_synchronized_clock() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def _read_peak_megabytes() -> float:
    """Return the peak resident set size since its reset, or NaN on a system other than Linux."""
    with suppress(OSError):
        if match := re.search(r"VmHWM:\s*(\d+)", (_PROCESS_DIRECTORY / "status").read_text()):
            return int(match[1]) / 1024
    return math.nan
