import numpy as np
import pytest
import torch
import trimesh

from ladis_core.autoencoder.encoder import fit_latent
from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.autoencoder.occupancy import compute_occupancy
from ladis_core.categories.chair import CHAIR
from ladis_core.categories.schema import Category
from ladis_core.geometry.surface_sampling import sample_surface

STOOL_SCHEMA = """
name = "stool"
parts = ["frame", "top"]
reference_slot = "board"
typical_size = 0.5
size_dimensions = []
size_classes = {}
contacts = []
default_bend_signs = {}
latent_ranges = {}

[dimension_roles]
overall_height = ""
reference_height = ""
reference_thickness = ""

[cages]
frame = { type = "support", part = "frame" }
top = { type = "platform", part = "top" }

[slots]
near_post = { cage = "frame", principal_axis = "z", repetition = "mirror", roles = ["front_support"] }
far_post = { cage = "frame", principal_axis = "z", repetition = "mirror", roles = ["rear_support"] }
board = { cage = "top", principal_axis = "y", stretch_axes = "uvw", fields = ["outline"] }
"""


def compute_round_trip_errors(category, latents):
    layout = get_latent_layout(category)
    return (layout.pack_latent(*layout.decode_latent(latents)) - latents).abs() * layout.compute_active_mask(latents)


def test_pack_inverts_decode(editor):
    assert get_latent_layout(CHAIR).size == 256
    assert compute_round_trip_errors(CHAIR, editor.models.reference_latents[:40]).quantile(0.999) < 0.01


def test_second_category_has_independent_latent_layout(editor, tmp_path):
    path = tmp_path / "category.toml"
    path.write_text(STOOL_SCHEMA)
    stool = Category.from_toml(path, dimensions={})
    bounds = [((x - 0.04, y - 0.04, 0), (x + 0.04, y + 0.04, 0.9)) for y in (-0.3, 0.3) for x in (-0.3, 0.3)]
    bounds.append(((-0.4, -0.4, 0.9), (0.4, 0.4, 1)))
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=np.array(box)) for box in bounds])
    samples = sample_surface(mesh.vertices, mesh.faces)
    face_slots = np.repeat([0, 0, 1, 1, 2], 12)
    latent, origin = fit_latent(stool, samples, face_slots[samples.face_indices], torch.device("cpu"))

    # Nine cage parameters, then a center, a half-size and a presence for each slot. The board has no x and an outline.
    assert latent.shape == (get_latent_layout(stool).size,) == (9 + 3 * 7,)
    assert compute_round_trip_errors(stool, latent).max() < 2e-3
    points = np.array([(0.3, -0.3, 0.5), (-0.3, 0.3, 0.5), (0, 0, 0.95), (0, 0, 0.5), (0, 0, 1.1)]) - origin
    assert compute_occupancy(stool, latent, latent.new_tensor(points)).tolist() == pytest.approx(
        [1, 1, 1, 0, 0], abs=0.01
    )
    assert get_latent_layout(CHAIR).size == 256
    assert compute_round_trip_errors(CHAIR, editor.models.reference_latents[:40]).quantile(0.999) < 0.01
