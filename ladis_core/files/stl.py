"""Read binary and ASCII STL files, and patch their facets in place."""

from itertools import groupby
from pathlib import Path

import numpy as np

from ladis_core.errors import LadisError
from ladis_core.files.formats import STL, MeshFormat
from ladis_core.files.line_records import LineRecords, replace_numbers
from ladis_core.files.mesh_data import MeshData, select_present_features
from ladis_core.files.output import OutputFile
from ladis_core.files.size_limits import check_limit
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.vectors import normalize_vectors

_FACET_DTYPE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_COUNT_OFFSET = 80
_HEADER_SIZE = 84


class StlFile:
    """An STL file, as a `MeshFile`. Its surface has three vertices for each facet."""

    formats: tuple[MeshFormat, ...] = (STL,)

    def __init__(self, data: bytes, directory: Path) -> None:
        self._data = data
        self.references: list[Path] = []
        self._text = None
        if _is_binary(data):
            facets = _view_binary_facets(data)
            vertices = facets["corners"].reshape(-1, 3).astype(float)
            self._normals = facets["normal"].astype(float)
            presence = {"facet attributes": bool(facets["attribute"].any())}
        else:
            check_limit(data.count(b"vertex"), "vertices")  # Parsing that many lines would take minutes.
            self._text = LineRecords(data)
            vertices, self._normals = _parse_ascii_facets(self._text)
            presence = {"object names": any(self._text.get_arguments(b"solid"))}
        faces = np.arange(len(vertices)).reshape(-1, 3)
        self.surface = MeshData(vertices, faces, native_only_features=select_present_features(presence))

    def serialize_deformed(self, vertices: np.ndarray, output: OutputFile) -> bytes:
        """Serialize the file with the (n, 3) positions `vertices`. Nonzero normals of moved facets are recomputed."""
        old_vertices = self.surface.vertices
        a, b, c = vertices.reshape(-1, 3, 3).swapaxes(0, 1)
        stale_mask = (old_vertices != vertices).reshape(-1, 9).any(axis=1) & self._normals.any(axis=1)
        normals = np.where(stale_mask[:, None], normalize_vectors(np.cross(b - a, c - a)), self._normals)
        if self._text:
            lines = self._text.lines.copy()
            replace_numbers(lines, self._text.get_line_indices(b"vertex"), old_vertices, vertices)
            replace_numbers(lines, self._text.get_line_indices(b"facet"), self._normals, normals, column=2)
            return b"".join(lines)
        data = bytearray(self._data)
        facets = _view_binary_facets(data)
        facets["corners"] = vertices.reshape(-1, 3, 3)
        facets["normal"] = normals
        return bytes(data)

    def serialize_patched(self, graft: Graft, result: MeshData, output: OutputFile) -> bytes:
        """Serialize the triangles of `result`. Each new facet is a moved copy of its donor, in the same solid."""
        facet_indices = graft.source_face_indices
        triangles = result.vertices[result.faces]
        if self._text:
            data, order = _select_ascii_facets(self._text, facet_indices)
            triangles = triangles[order]
        else:
            header = self._data[:_COUNT_OFFSET] + len(facet_indices).to_bytes(4, "little")
            data = header + _view_binary_facets(self._data)[facet_indices].tobytes()
        return StlFile(data, output.path.parent).serialize_deformed(triangles.reshape(-1, 3), output)


def _is_binary(data: bytes) -> bool:
    """Test for the zero byte of a facet count below 2²⁴, because many binary files also start with "solid"."""
    is_utf16_text = b"s\0o\0l\0i\0d" in data[:16].lower()
    return b"\0" in data[_COUNT_OFFSET:_HEADER_SIZE] and not is_utf16_text


def _select_ascii_facets(text: LineRecords, facet_indices: np.ndarray) -> tuple[bytes, np.ndarray]:
    """Return the text with only the facets at `facet_indices`, and the permutation that groups them by solid."""
    facet_starts = text.get_line_indices(b"facet")
    solid_ends = np.r_[text.get_line_indices(b"endsolid"), len(text.lines)]
    solid_indices = np.searchsorted(solid_ends, facet_starts)
    facet_ends = np.minimum(np.r_[facet_starts[1:], len(text.lines)], solid_ends[solid_indices])
    lines = [*text.lines, b""]
    facet_texts = []
    for start, end in zip(facet_starts.tolist(), facet_ends.tolist(), strict=True):
        facet_texts.append(b"".join(lines[start:end]))
        lines[start:end] = [b""] * (end - start)
    order = np.argsort(solid_indices[facet_indices], kind="stable")
    for solid_index, solid_facets in groupby(facet_indices[order].tolist(), solid_indices.item):
        end = solid_ends[solid_index]
        lines[end] = b"".join(facet_texts[facet_index] for facet_index in solid_facets) + lines[end]
    return b"".join(lines), order


def _view_binary_facets(data: bytes | bytearray) -> np.ndarray:
    declared_count = int.from_bytes(data[_COUNT_OFFSET:_HEADER_SIZE], "little")
    stored_count = max(0, len(data) - _HEADER_SIZE) // _FACET_DTYPE.itemsize
    if stored_count < declared_count:
        raise LadisError(f"it is truncated, with {stored_count:,} of its {declared_count:,} facets")
    if stored_count > declared_count and data[_HEADER_SIZE + declared_count * _FACET_DTYPE.itemsize :].strip(b"\0"):
        raise LadisError(f"it is damaged: it holds {stored_count:,} facets, but its header declares {declared_count:,}")
    check_limit(3 * declared_count, "vertices")
    return np.frombuffer(data, _FACET_DTYPE, declared_count, _HEADER_SIZE)


def _parse_ascii_facets(text: LineRecords) -> tuple[np.ndarray, np.ndarray]:
    """Return the (3m, 3) positions and the (m, 3) normals of m facets."""
    facet_lines = text.get_line_indices(b"facet")
    vertex_lines = text.get_line_indices(b"vertex")
    if not len(facet_lines) and not text.count_lines(b"solid"):
        raise ValueError("neither binary nor ASCII STL")
    if text.count_lines(b"endsolid") < text.count_lines(b"solid"):
        raise LadisError("it is truncated, with no endsolid line")
    check_limit(len(vertex_lines), "vertices")
    invalid_mask = np.diff(np.searchsorted(vertex_lines, facet_lines), append=len(vertex_lines)) != 3
    if invalid_mask.any():
        raise text.create_line_error(facet_lines[invalid_mask.argmax()], "starts a facet without exactly 3 vertices")
    if len(vertex_lines) != 3 * len(facet_lines):
        raise text.create_line_error(vertex_lines[0], "is outside any facet")
    return text.parse_numbers(b"vertex", (1, 2, 3)), text.parse_numbers(b"facet", (2, 3, 4))
