"""Selection of the torch device, and of the number of threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

from ladis_core.errors import LadisError


def select_device(name: str | torch.device) -> torch.device:
    """Return the device called `name`, where "auto" is CUDA if it is available and otherwise the CPU.

    Raises:
        LadisError: If `name` is invalid, or this machine has no such device.
    """
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device_type, _, index = str(name).partition(":")
    backends = {"cpu": torch.cpu, "cuda": torch.cuda, "mps": torch.mps}
    if device_type not in backends or not (index or "0").isdecimal():
        raise LadisError(f"{name!r} is not a device. Use auto, cpu, cuda or mps.")
    if int(index or 0) >= backends[device_type].device_count():
        raise LadisError(f"The device {name} is not available on this machine. Use auto or cpu.")
    return torch.device(name)


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit torch and BLAS to one thread.

    An edit's arrays are too small to gain from more, and idle pool threads busy-wait on the cores that the engine's
    own threads need.
    """
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _get_threadpool_controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(thread_count)


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()
