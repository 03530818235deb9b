import pickle
import time
from threading import Event, current_thread

import pytest

from ladis_core.background import prefetch_properties, synchronized_property

TIMEOUT_SECONDS = 10


class SlowValue:
    def __init__(self):
        self.threads, self.started = [], Event()

    @synchronized_property
    def value(self):
        self.threads.append(current_thread())
        self.started.set()
        time.sleep(0.05)  # The reader arrives meanwhile.
        return len(self.threads)


class Reciprocal:
    def __init__(self, number):
        self.number = number

    @synchronized_property
    def value(self):
        return 1 / self.number


def test_reader_waits_for_prefetched_value():
    instance = SlowValue()
    prefetch_properties(instance, "value")
    assert instance.started.wait(TIMEOUT_SECONDS)
    assert instance.value == 1
    assert len(instance.threads) == 1 and instance.threads[0] is not current_thread()


def test_reader_receives_error_of_prefetched_value():
    instance = Reciprocal(0)
    prefetch_properties(instance, "value")
    with pytest.raises(ZeroDivisionError):
        _ = instance.value


def test_instance_can_be_pickled_after_computation():
    instance = Reciprocal(4)
    assert instance.value == 0.25
    assert vars(pickle.loads(pickle.dumps(instance))) == {"number": 4, "value": 0.25}
