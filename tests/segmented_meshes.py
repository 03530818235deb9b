"""Creates coarse test meshes, and encodes meshes with a shipped segmenter."""

import numpy as np
import trimesh

from ladis_core.autoencoder.encoder import encode_mesh


def encode_canonical_mesh(segmenter, mesh):
    """Encode `mesh`, whose up is +Z and whose front is -Y, without label corrections."""
    return encode_mesh(segmenter, mesh.vertices, mesh.faces, np.eye(3), np.full(len(mesh.faces), -1))


def create_welded_cells(planes, cells):
    """Return the welded surface of `cells`: each has three indices of intervals between `planes`."""
    bounds = [[axis[index : index + 2] for axis, index in zip(planes, cell, strict=True)] for cell in cells]
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=np.transpose(box)) for box in bounds])
    quad_centers = (mesh.triangles.min(axis=1) + mesh.triangles.max(axis=1)).round(6)
    _, quad_indices, triangle_counts = np.unique(quad_centers, axis=0, return_inverse=True, return_counts=True)
    return trimesh.Trimesh(mesh.vertices, mesh.faces[triangle_counts[quad_indices] == 2])
