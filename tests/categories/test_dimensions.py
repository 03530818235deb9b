from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from labeled_meshes import encode_labeled_mesh, generate_labeled_mesh, measure_dimensions

from ladis_core.categories.registry import load_category


def create_box(center, extents):
    return trimesh.creation.box(extents).apply_translation(center)


def encode_parts(parts):
    """Encode a chair of (slot name, mesh) `parts`."""
    chair, mesh = load_category("chair"), trimesh.util.concatenate([part for _, part in parts])
    slot_names = [slot.name for slot in chair.slots]
    slots = np.concatenate([np.full(len(part.faces), slot_names.index(name)) for name, part in parts])
    return encode_labeled_mesh(chair, SimpleNamespace(vertices=mesh.vertices, faces=mesh.faces, slots=slots))


def measure_parts(parts):
    """Measure a chair of (slot name, mesh) `parts`, in mesh units."""
    chair, encoding = load_category("chair"), encode_parts(parts)
    return {
        name: value * (encoding.pose.size if chair.dimensions[name].kind in ("size", "offset") else 1)
        for name, value in measure_dimensions(encoding, encoding.vertices).items()
    }


@pytest.mark.parametrize("front_drop", [0, 0.04])
def test_tilt_is_unaffected_by_a_dish_and_a_rounded_front_edge(front_drop):
    slab = trimesh.creation.box((1, 1, 0.1))
    vertices, faces = trimesh.remesh.subdivide_to_size(slab.vertices, slab.faces, 0.05)
    x, y, _ = vertices.T
    vertices[:, 2] += 0.1 * (x**2 + y**2) - np.tan(np.radians(4)) * y - front_drop * ((-y - 0.35).clip(0) / 0.15) ** 2
    assert measure_parts([("seat", trimesh.Trimesh(vertices, faces))])["seat tilt"] == pytest.approx(4, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_dimensions_of_a_ladder_back_chair_are_exact(seed):
    """The rungs and a slat are wider and thinner than the posts. The legs taper, splay and cross stretchers."""
    generator = np.random.default_rng(seed)
    width, recline, splay = generator.uniform((0.4, 0, 0), (0.9, 15, 10))
    parts = [("seat", create_box((0, 0, 0.48), (width, 0.4, 0.04)))]
    rotation = trimesh.transformations.rotation_matrix(np.radians(-recline), (1, 0, 0), (0, 0.18, 0.5))
    for z in (0.7, 0.85):
        parts.append(("rung", create_box((0, 0.18, z), (width - 0.04, 0.012, 0.06)).apply_transform(rotation)))
    parts.append(("slat", create_box((0, 0.18, 0.72), (0.06, 0.01, 0.44)).apply_transform(rotation)))
    for x in (0.03 - width / 2, width / 2 - 0.03):
        parts.append(("post", create_box((x, 0.18, 0.72), (0.03, 0.034, 0.46)).apply_transform(rotation)))
        parts.append(("side_stretcher", create_box((x, 0, 0.2), (0.015, 0.32, 0.03))))
        for slot, y in (("front_leg", -0.16), ("rear_leg", 0.16)):
            leg = create_box((0, 0, 0.23), (0.04, 0.04, 0.46))
            leg.vertices[:, :2] *= 1 + 0.5 * (leg.vertices[:, 2:] / 0.46 - 0.43)
            outward = np.array([x, y]) / np.hypot(x, y)
            leg.vertices[:, :2] += (x, y) + np.tan(np.radians(splay)) * (0.2 - leg.vertices[:, 2:]) * outward
            parts.append((slot, leg))

    dimensions = measure_parts(parts)
    expected = {"seat width": width, "seat depth": 0.4, "seat height": 0.5, "seat thickness": 0.04}
    expected |= {"back thickness": 0.034, "back recline": recline, "back flare": 0, "back wrap": 0, "seat tilt": 0}
    assert {name: dimensions[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert dimensions["leg splay"] == pytest.approx(splay, abs=0.01)
    assert dimensions["leg thickness"] == pytest.approx(0.04, rel=0.01)
    assert dimensions["leg taper"] == pytest.approx(1 - 0.865 / 1.135, abs=0.001)


def test_welded_seat_ends_at_its_arms_and_its_back():
    """The labels give the seat the whole underside, and the mesh is one closed surface."""
    planes = [(-0.45, -0.3, 0.3, 0.45), (-0.4, 0.25, 0.4), (0, 0.42, 0.64, 0.95)]
    cells = [(x, y, z) for x, y, z in np.ndindex(3, 2, 3) if z == 0 or y == 1 or (z == 1 and x != 1)]
    parts = []
    for cell in cells:
        bounds = np.transpose([axis[index : index + 2] for axis, index in zip(planes, cell, strict=True)])
        box = trimesh.creation.box(bounds=bounds)
        box.update_faces([tuple(cell + normal.astype(int)) not in cells for normal in box.face_normals.round()])
        parts.append(("seat" if cell[2] == 0 else "panel" if cell[1] else "arm_panel", box))
    dimensions = measure_parts(parts)
    assert (dimensions["seat width"], dimensions["seat depth"]) == pytest.approx((0.6, 0.65), abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_deformed_probes_agree_with_new_cross_sections(seed):
    """Only the lower half of each bulging leg is stretched, so that the new sections cut other material."""
    heights = np.linspace(0, 0.46, 24)
    profile = np.column_stack([0.016 + 0.008 * np.sin(7 * heights + seed) ** 2, heights])
    leg = trimesh.creation.revolve(np.vstack([(0, 0), profile, (0, 0.46)]), sections=12)
    parts = [("seat", create_box((0, 0, 0.48), (0.4, 0.4, 0.04)))]
    for x, (slot, y) in product((-0.16, 0.16), (("front_leg", -0.16), ("rear_leg", 0.16))):
        parts.append((slot, leg.copy().apply_translation((x, y, 0))))
    encoding = encode_parts(parts)
    for _, part in parts:
        part.vertices[:, 2] += part.vertices[:, 2].clip(0, 0.23)
    vertices = encoding.pose.to_canonical_points(np.concatenate([part.vertices for _, part in parts]))
    thickness = encoding.pose.size * measure_dimensions(encoding, vertices)["leg thickness"]
    assert thickness == pytest.approx(measure_parts(parts)["leg thickness"], rel=0.01)


def test_dense_proxy_has_the_dimensions_of_its_source():
    chair = load_category("chair")
    encoding = encode_labeled_mesh(chair, generate_labeled_mesh(chair, {}, None, seed=1))
    names = "seat height", "leg thickness", "back recline", "back thickness"
    source, proxy = (
        measure_dimensions(surface, surface.vertices * (1.2, 1.1, 0.9))
        for surface in (encoding, encoding.create_dense_proxy())
    )
    assert [proxy[name] for name in names] == pytest.approx([source[name] for name in names], rel=0.03)
