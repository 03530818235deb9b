"""Computes cached properties ahead of their use, on a second thread. Large array operations release the GIL."""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from operator import attrgetter
from threading import Lock
from typing import TYPE_CHECKING, Any

# One thread serves a scene of any size. A reader computes a property itself if that thread has not started it.
_EXECUTOR = ThreadPoolExecutor(1, "ladis-prefetch")

if TYPE_CHECKING:
    synchronized_property = cached_property
else:

    class synchronized_property(cached_property):  # noqa: N801 (a decorator)
        """A `cached_property` that is computed once. A second thread waits for the first one's result."""

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            if instance is None:
                return self
            lock_key = f"_{self.attrname}_lock"
            with vars(instance).setdefault(lock_key, Lock()):
                try:
                    return super().__get__(instance, owner)
                finally:
                    vars(instance).pop(lock_key, None)  # It would make the instance impossible to pickle.


def prefetch_properties(instance: object, *names: str) -> None:
    """Start computing the `synchronized_property` at each of the dotted `names`. An error recurs at the next access."""
    for name in names:
        _EXECUTOR.submit(attrgetter(name), instance)
