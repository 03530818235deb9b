"""Shape completion, after Sung, Kim, Angst and Guibas, "Data-Driven Structural Priors for Shape Completion" (2015).

The entry point is `pipeline.py`. Unless stated otherwise, geometry is in the chair's canonical frame (+Z up, -Y
forward, the mirror plane at x = 0) and lengths are fractions of its longest side.
"""

from ladis_core.assembly.completion.inputs import PartialShapeSource, open_partial_shape
from ladis_core.assembly.completion.pipeline import complete_document
from ladis_core.assembly.completion.result import Completion
from ladis_core.assembly.completion.shape_model import ShapeModel

__all__ = ["Completion", "PartialShapeSource", "ShapeModel", "complete_document", "open_partial_shape"]
