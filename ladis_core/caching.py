"""Caching of a method whose argument is an array or a tensor, which `functools` cannot use as a key."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

Instance = TypeVar("Instance")
Result = TypeVar("Result")


def cache_last_call(method: Callable[[Instance, Any], Result]) -> Callable[[Instance, Any], Result]:
    """Reuse each instance's last result of `method` if the argument, whose shape is constant, has equal elements."""
    attribute_name = f"_last_call_of_{method.__name__}"

    @wraps(method)
    def get_result(instance: Instance, argument: Any) -> Result:
        last_call = vars(instance).get(attribute_name)
        if not last_call or (last_call[0] != argument).any():
            last_call = vars(instance)[attribute_name] = argument, method(instance, argument)
        return last_call[1]

    return get_result
