"""Write a parametric model as its source glTF with named morph targets. docs/parametric.md gives the format."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray
from ladis_core.errors import LadisError
from ladis_core.files.document import Document, describe_lost_features
from ladis_core.files.formats import GLB, GLTF, compute_format_rotation
from ladis_core.files.gltf import GltfFile
from ladis_core.files.gltf.container import Json
from ladis_core.files.output import OutputFile
from ladis_core.geometry.units import Scale
from ladis_core.parameters import Parameter, Parameters

FORMAT_VERSION = 2
_UNITS = {"length": "m", "angle": "degrees", "fraction": ""}


def validate_gltf_path(path: str | os.PathLike[str], overwrite: bool) -> OutputFile:
    """Return `path` as an output, or raise LadisError if it cannot be written or is not a glTF file."""
    if Path(path).suffix.lower() not in (".glb", ".gltf"):
        raise LadisError(f"Only glTF stores morph targets, so {os.fspath(path)} must end in .glb or .gltf.")
    return OutputFile.from_path(path, overwrite)


def save_parametric_gltf(
    document: Document,
    parameters: Parameters,
    fields: FloatArray,
    path: str | os.PathLike[str],
    overwrite: bool,
    scale: Scale,
    has_metric_lengths: bool,
) -> list[str]:
    """Write `document` with a morph target for each end of each of `parameters`, and return a list of notices.

    Args:
        document: The source.
        parameters: Their lengths are in meters if `has_metric_lengths`, and otherwise in the document's unit.
        fields: (2 len(parameters), n, 3) displacements of its vertices.
        path: A .glb or .gltf file.
        overwrite: Whether an existing file may be replaced.
        scale: The real length of the document's unit, which a conversion from another format needs.
        has_metric_lengths: See `parameters`.
    """
    output = validate_gltf_path(path, overwrite)
    file, vertices = document.file, document.surface.vertices
    if isinstance(file, GltfFile) and np.array_equal(file.surface.vertices, vertices):
        factor = 1.0
        notices = describe_lost_features(f"The {output.format.name} file", set(document.surface.dropped_features))
    else:
        with TemporaryDirectory() as directory:
            converted_path = Path(directory, "source.glb")
            notices = document.save(vertices, converted_path, scale=scale)
            file = GltfFile(converted_path.read_bytes(), Path(directory))
        fields, factor = _transfer_fields(document, file.surface.vertices, fields)
    if file.attachments:
        notices.append("Marker nodes and MSFT_lod levels do not follow the morph targets.")

    names = [name for parameter in parameters.values() for name in _list_target_names(parameter)]
    targets = {names[index]: fields[index] for index in np.arange(len(names)) ^ 1 if names[index]}  # maxima first
    length_factor = 1.0 if has_metric_lengths else factor
    descriptions = {name: _describe_parameter(item, length_factor, names) for name, item in parameters.items()}
    extras = {"ladis": {"format": FORMAT_VERSION, "parameters": descriptions}}
    output.write(lambda: file.serialize_with_targets(targets, extras, output))
    return notices


def _transfer_fields(document: Document, vertices: FloatArray, fields: FloatArray) -> tuple[FloatArray, float]:
    """Return `fields` at the (m, 3) `vertices` of the document's conversion to glTF, and that conversion's scale."""
    surface = document.surface
    rotation = np.eye(3) if document.format == GLTF else compute_format_rotation(document.format, GLB)
    used_indices = np.unique(surface.faces)
    source_vertices = surface.vertices[used_indices] @ rotation.T
    factor = float(f"{np.ptp(vertices, axis=0).max() / np.ptp(source_vertices, axis=0).max():.5g}")
    _, indices = KDTree(factor * source_vertices).query(vertices)
    return fields[:, used_indices[indices]] @ (factor * rotation.T), factor


def _list_target_names(parameter: Parameter) -> list[str]:
    """List the names of the minimum's and the maximum's morph targets, with "" for an end that equals the value."""
    if parameter.maximum == parameter.value:
        return [parameter.name, ""]
    return [f"{parameter.name} (minimum)" if parameter.minimum != parameter.value else "", parameter.name]


def _describe_parameter(parameter: Parameter, length_factor: float, target_names: list[str]) -> Json:
    factor = length_factor if parameter.kind == "length" else 1
    minimum_name, maximum_name = _list_target_names(parameter)
    return {
        "unit": _UNITS[parameter.kind],
        **{key: factor * getattr(parameter, key) for key in ("value", "minimum", "maximum")},
        "targets": {end: name for end, name in (("maximum", maximum_name), ("minimum", minimum_name)) if name},
        "couplings": [
            [*(target_names[index] for index in indices), coupling_factor]
            for *indices, coupling_factor in parameter.couplings
        ],
    }
