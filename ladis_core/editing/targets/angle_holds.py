"""Holds on the lean of an upright panel, which a change of its size should leave alone.

Scaling a slanted member along an axis turns it: a back with leaning cushions reclines further when it gets thicker.
"""

from collections.abc import Collection, Sequence

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.categories.dimension import DimensionValues
from ladis_core.categories.schema import CageType, Category
from ladis_core.editing.targets.edit_targets import EditTarget
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.geometry.vectors import normalize_vectors
from ladis_core.language import Clause, PromptParser

MAX_ANGLE_DRIFT = 1.5  # degrees
HOLD_TOLERANCE = 0.5  # likewise


def find_resized_panels(category: Category, targets: Sequence[EditTarget]) -> set[str]:
    """Return the parts with an upright panel of which `targets` change sizes and nothing else."""
    parts = {category.slots[index].part for index in category.find_slots(CageType.UPRIGHT_PANEL)}
    reshaped_parts = {
        target.clause.part
        for target in targets
        if not target.dimension or category.dimensions[target.dimension].kind != "size"
    }
    return parts & {target.clause.part for target in targets} - reshaped_parts


def measure_mean_rotation(encoding: Encoding, vertices: FloatArray, parts: Collection[str]) -> float:
    """Measure the mean angle in degrees by which the normals of `parts` turn at the (n, 3) `vertices`, or 0."""
    face_indices = encoding.samples.face_indices[encoding.compute_slot_mask(*(f"all {part}" for part in parts))]
    before = normalize_vectors(encoding.area_vectors[face_indices])
    after = normalize_vectors(compute_area_vectors(vertices, encoding.faces[face_indices]))
    return np.degrees(compute_norms(after - before).sum() / max(len(face_indices), 1))


def create_angle_holds(
    parts: Collection[str], source: DimensionValues, result: DimensionValues, parser: PromptParser
) -> list[EditTarget]:
    """Create a hold for each angle of `parts` that differs between `source` and `result`."""
    part_by_name = {label.attribute: label.part for label in parser.intent_labels if label.part in parts}
    angle_names = [name for name, definition in source.definitions.items() if definition.kind == "angle"]
    holds = []
    for name in angle_names:
        if name in part_by_name and name in source and abs(result[name] - source[name]) > MAX_ANGLE_DRIFT:
            clause = Clause(
                f"keep the {name}", parser.get_attribute_feature(name), name, 0, part_by_name[name], is_hold=True
            )
            holds.append(EditTarget(clause, name, 0.0, source[name], HOLD_TOLERANCE))
    return holds
