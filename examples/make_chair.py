"""Generate examples/chair.glb: a dining chair in meters, with a wooden frame, a cloth seat, UVs and textures."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from PIL import Image
from scipy.ndimage import gaussian_filter
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from ladis_core.categories.chair import CHAIR
from ladis_core.categories.mesh_builder import ROUND_EXPONENT, MeshBuilder, create_arc_path

ROUNDED_SQUARE_EXPONENT = 6.0  # Of the superellipse that is a tube's cross-section.
SMOOTHING_ANGLE = np.radians(55)
TEXTURE_SIZE = 128  # In pixels.
TEXTURE_CONTRAST = 0.06  # Standard deviation of the relative brightness.
TEXTURE_REPEATS_PER_METER = 5


class Material(NamedTuple):
    """A procedural material: an sRGB color, modulated by noise that is blurred by `blur_sigmas` pixels."""

    name: str
    color: tuple[int, int, int]
    blur_sigmas: tuple[float, float]


OAK = Material("Oak", (190, 140, 88), (14, 0.7))
CLOTH = Material("Cloth", (58, 104, 122), (0.5, 0.5))


def build_chair() -> MeshBuilder:
    """Return a builder that contains the chair's members, Z up and facing -Y."""
    builder = MeshBuilder(CHAIR)
    for slot_name, start, end, half_sizes in (
        ("front_leg", (0.2, -0.19, 0), (0.2, -0.19, 0.42), (0.021, 0.021)),
        ("rear_leg", (0.2, 0.22, 0), (0.2, 0.19, 0.44), (0.02, 0.021)),
        ("post", (0.2, 0.19, 0.44), (0.2, 0.255, 0.9), (0.02, 0.021)),
    ):
        path = create_arc_path(start, end, point_count=9)
        builder.add_tube(slot_name, path, half_sizes, ROUNDED_SQUARE_EXPONENT, mirror=True)
    path = create_arc_path((0.2, -0.19, 0.17), (0.2, 0.21, 0.17))
    builder.add_tube("side_stretcher", path, (0.009, 0.012), ROUND_EXPONENT, mirror=True)
    path = create_arc_path((0.2, -0.19, 0.395), (0.2, 0.19, 0.395))
    builder.add_tube("side_rail", path, (0.011, 0.025), ROUNDED_SQUARE_EXPONENT, mirror=True)
    for slot_name, y in (("front_rail", -0.19), ("rear_rail", 0.19)):
        path = create_arc_path((-0.2, y, 0.395), (0.2, y, 0.395))
        builder.add_tube(slot_name, path, (0.025, 0.011), ROUNDED_SQUARE_EXPONENT)
    for slot_name, y, z, half_height in (("top_rail", 0.249, 0.85, 0.036), ("rung", 0.204, 0.54, 0.018)):
        path = create_arc_path((-0.2, y, z), (0.2, y, z), point_count=11)
        builder.add_tube(slot_name, path, (half_height, 0.011), ROUNDED_SQUARE_EXPONENT)
    for x in np.linspace(-0.12, 0.12, 4):
        path = create_arc_path((x, 0.204, 0.54), (x, 0.248, 0.83))
        builder.add_tube("slat", path, (0.016, 0.005), ROUNDED_SQUARE_EXPONENT)
    builder.add_slab("seat", (0, -0.012, 0.44), (0.228, 0.21, 0.021), outline_exponent=12, softness=0.8)
    return builder


def assign_material(mesh: trimesh.Trimesh, material: Material) -> None:
    """Give `mesh` a tiling texture of `material`, and UVs from an oblique planar projection."""
    white_noise = np.random.default_rng(0).normal(size=(TEXTURE_SIZE, TEXTURE_SIZE))
    noise = gaussian_filter(white_noise, material.blur_sigmas, mode="wrap")
    brightness = (1 + TEXTURE_CONTRAST * noise / noise.std()).clip(0.7, 1.2)
    texture = Image.fromarray(np.uint8(brightness[..., None] * material.color))
    x, y, z = mesh.vertices.T
    uvs = TEXTURE_REPEATS_PER_METER * np.column_stack([x + 0.4 * z, y - z])
    pbr_material = PBRMaterial(material.name, baseColorTexture=texture, metallicFactor=0, roughnessFactor=0.6)
    mesh.visual = TextureVisuals(uvs, pbr_material)


def main() -> None:
    """Write chair.glb beside this script, with one mesh for each material."""
    vertices, faces, face_slots = build_chair().build_mesh()
    chair_mesh = trimesh.Trimesh(vertices[:, [0, 2, 1]] * (1, 1, -1), faces, process=False)  # glTF is Y up.
    chair_mesh.merge_vertices()
    seat_mask = CHAIR.compute_slot_mask(face_slots, "seat")
    scene = trimesh.Scene()
    for face_mask, material in ((~seat_mask, OAK), (seat_mask, CLOTH)):
        submesh = chair_mesh.copy()
        submesh.update_faces(face_mask & submesh.nondegenerate_faces())
        submesh.remove_unreferenced_vertices()
        submesh = trimesh.graph.smooth_shade(submesh, SMOOTHING_ANGLE)
        assign_material(submesh, material)
        scene.add_geometry(submesh, geom_name=material.name)
    scene.export(Path(__file__).with_name("chair.glb"), include_normals=True)


if __name__ == "__main__":
    main()
