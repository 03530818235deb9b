"""Check the `expected` column of a note on the edited mesh.

An expectation is one of these, where a name is a dimension, an extent of the bounding box, "faces", "feet", "scale",
or a measure of members such as "thickness {stretchers}". The suffixes "@source" and "@previous" choose earlier meshes.

    NAME + | NAME - | NAME same         a noticeable increase, a noticeable decrease, or neither
    NAME limit VALUE                    at least 80% of the way to VALUE, or not noticeably different from it
    NAME (=|~|<|>|<=|>=) SUM            "=" is within 1 mm and "~" within 3%. SUM is like "0.5 width@source + 0.1"
    removed {MEMBERS} | kept {MEMBERS}
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np
import trimesh
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ladis_core.assembly.restructuring.member_removal import detect_part_samples
from ladis_core.categories.dimension import NOTICEABLE_CHANGE, DimensionValues
from ladis_core.editing.members.member_selection import select_members
from ladis_core.editing.scene import SceneObject
from ladis_core.geometry.sample_regions import DeformedSamples
from ladis_core.language.members.member_selector import find_member_phrases

LENGTH_TOLERANCE = 0.001  # meters
RELATIVE_TOLERANCE = 0.03
MIN_LIMIT_FRACTION = 0.8
EXTENT_AXES = {"width": 0, "depth": 1, "height": 2}


class UnmeasurableError(Exception):
    """The model lacks something that an expectation names."""


def select_faces(scene_object: SceneObject, phrase: str) -> list[np.ndarray]:
    """Return the face indices of each member that `phrase` names."""
    vocabulary = scene_object.context.encoding.category.member_vocabulary
    for _, selector in find_member_phrases(f"the {phrase}", vocabulary):
        if members := select_members(scene_object.context, selector, detect_part_samples):
            return members
    raise UnmeasurableError(f"no {phrase}")


class MeasuredMesh:
    """The source or a result, in meters and in the canonical frame. Regions are those of the source."""

    def __init__(
        self, source: SceneObject, mesh: trimesh.Trimesh, encode_mesh: Callable[[trimesh.Trimesh], SceneObject]
    ) -> None:
        self.mesh, self._source, self._encode_mesh = mesh, source, encode_mesh

    def measure_value(self, name: str) -> float:
        """Measure `name`, in meters if it is a length."""
        if match := re.fullmatch(r"(\w+) \{(.+)\}", name):
            return self._measure_members(*match.groups())
        extents = self.mesh.extents
        values = {key: extents[axis] for key, axis in EXTENT_AXES.items()} | {"passage": extents[:2].min()}
        if name in values:
            return values[name]
        if name in ("faces", "feet"):
            return len(self.mesh.faces) if name == "faces" else self._count_feet()
        encoding, pose = self._labeled_object.context.encoding, self._labeled_object.pose
        shape = DeformedSamples(encoding, pose.to_canonical_points(np.asarray(self.mesh.vertices)))
        if name not in encoding.category.dimensions or name not in DimensionValues(encoding.category.dimensions, shape):
            raise UnmeasurableError(f"no {name}")
        dimension = encoding.category.dimensions[name]
        return dimension.operator(shape) * (pose.size if dimension.kind in ("size", "offset") else 1)

    def get_noticeable_change(self, name: str, value: float) -> float:
        """Return the smallest noticeable change of `name` from `value`."""
        dimension = self._source.context.encoding.category.dimensions.get(name)
        if dimension and dimension.kind != "size":
            return NOTICEABLE_CHANGE[dimension.kind] * (self._source.pose.size if dimension.kind == "offset" else 1)
        return 0.5 if name in ("faces", "feet") else RELATIVE_TOLERANCE * abs(value)

    def has_members(self, phrase: str) -> bool:
        """Return whether most faces of the source's members `phrase` are still in their place."""
        encoding = self._source.context.encoding
        faces = encoding.faces[np.concatenate(select_faces(self._source, phrase))]
        centers = self._source.pose.to_world_points(encoding.vertices[faces].mean(axis=1))
        return bool(np.median(KDTree(self.mesh.triangles_center).query(centers)[0]) < LENGTH_TOLERANCE)

    @cached_property
    def _labeled_object(self) -> SceneObject:
        has_same_faces = np.array_equal(self.mesh.faces, self._source.context.encoding.faces)
        return self._source if has_same_faces else self._encode_mesh(self.mesh)

    def _measure_members(self, measure: str, phrase: str) -> float:
        members = select_faces(self._labeled_object, phrase)
        if measure == "count":
            return len(members)
        values = []
        for faces in members:
            member = trimesh.Trimesh(self.mesh.vertices, self.mesh.faces[faces], process=False)
            points = trimesh.sample.sample_surface(member, 2000, seed=0)[0]
            deviations = np.sqrt(np.linalg.eigvalsh(np.cov(points.T)))
            extents = {key: member.extents[axis] for key, axis in EXTENT_AXES.items()}
            positions = {"level": member.bounds[:, 2].mean(), "top": member.bounds[1, 2]}
            values.append((extents | positions | {"thickness": deviations[0], "length": deviations[2]})[measure])
        return float(np.median(values)) - (self.mesh.bounds[0, 2] if measure in ("level", "top") else 0)

    def _count_feet(self) -> int:
        points = self.mesh.vertices[self.mesh.vertices[:, 2] < self.mesh.bounds[0, 2] + 0.01, :2]
        tree = KDTree(points)
        return connected_components(tree.sparse_distance_matrix(tree, 0.12).astype(bool))[0]


def find_failure(expectation: str, meshes: dict[str, MeasuredMesh]) -> str | None:
    """Return the measured values if `expectation` fails. `meshes` has the keys "source", "previous" and "result"."""
    source, result = meshes["source"], meshes["result"]
    if match := re.fullmatch(r"(removed|kept) \{(.+)\}", expectation):
        return None if result.has_members(match[2]) == (match[1] == "kept") else expectation
    match = re.fullmatch(r"(.+?) (?:(\+|-|same)|(limit|=|~|[<>]=?) (.+))", expectation)
    assert match, expectation
    name, operator = match[1], match[2] or match[3]
    expected = _evaluate_sum(match[4], meshes) if match[4] else source.measure_value(name)
    if name == "scale":
        return None if _is_scaled(source.mesh, result.mesh, expected) else f"{expectation} (not uniform)"
    value = result.measure_value(name)
    error, step = value - expected, result.get_noticeable_change(name, expected)
    results = {
        "+": error > step,
        "-": error < -step,
        ">": error > step / 3,
        "<": error < -step / 3,
        "same": abs(error) <= step,
        "~": abs(error) <= step,
        "=": abs(error) <= LENGTH_TOLERANCE,
        "<=": error <= LENGTH_TOLERANCE,
        ">=": error >= -LENGTH_TOLERANCE,
    }
    if operator == "limit":
        results[operator] = abs(error) <= max(
            step, (1 - MIN_LIMIT_FRACTION) * abs(source.measure_value(name) - expected)
        )
    return None if results[operator] else f"{expectation} ({value:.4f} against {expected:.4f})"


def _evaluate_sum(text: str, meshes: dict[str, MeasuredMesh]) -> float:
    if " / " in text:
        numerator, denominator = (_evaluate_sum(operand, meshes) for operand in text.split(" / "))
        return numerator / denominator
    total = 0.0
    for term in text.replace(" - ", " + -").split(" + "):
        factor, name, mesh_name = re.findall(r"^(-?[\d.]+)? ?([^@]*)@?(\w*)$", term)[0]
        total += float(factor or 1) * (meshes[mesh_name or "result"].measure_value(name) if name else 1)
    return total


def _is_scaled(source: trimesh.Trimesh, result: trimesh.Trimesh, factor: float) -> bool:
    """Return whether `result` is `source` scaled by `factor` about its bottom center."""
    center = np.append(source.bounds.mean(axis=0)[:2], source.bounds[0, 2])
    expected = center + factor * (source.vertices - center)
    return expected.shape == result.vertices.shape and np.abs(result.vertices - expected).max() < LENGTH_TOLERANCE
