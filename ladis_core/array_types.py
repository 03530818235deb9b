"""Aliases that state the element type of a numpy array. Docstrings give the shapes."""

from typing import Any

from numpy.typing import NDArray

FloatArray = NDArray[Any]
IntArray = NDArray[Any]
BoolArray = NDArray[Any]
