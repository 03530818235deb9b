"""The parametric designs: their solids, their style, and their ranking."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from segmented_meshes import encode_canonical_mesh
from test_matched_parts import POSE, SEAT_TOP, create_chair

from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks
from ladis_core.assembly.suggestions.assembly_state import AssemblyState
from ladis_core.assembly.suggestions.attachment_region import AttachmentRegion
from ladis_core.assembly.suggestions.designs.catalog import DESIGN_TITLES, DESIGNS_BY_PART, measure_site
from ladis_core.training.design_ranking import evaluate_design_ranking, generate_ranking_examples


def extract_new_members(suggestion):
    graft = suggestion.graft
    return trimesh.Trimesh(graft.vertices, graft.faces).split(only_watertight=False)


def test_titles_are_unique():
    assert len(set(DESIGN_TITLES)) == len(DESIGN_TITLES)


@pytest.mark.parametrize("part_name", DESIGNS_BY_PART)
def test_designs_are_closed_symmetric_and_above_the_floor(editor, planks, part_name):
    encoding = encode_canonical_mesh(editor.models.segmenter, planks)
    landmarks = ChairLandmarks(encoding)
    if part_name == "arms":
        state = AssemblyState.from_encoding(landmarks.encoding)
    else:
        state = AssemblyState.from_part_removal(landmarks.encoding, part_name)
    site = measure_site(AttachmentRegion(part_name, state), landmarks)
    parts = [design.build_part(part_name, site, site.units_per_meter) for design in DESIGNS_BY_PART[part_name]]
    parts = [part for part in parts if part]
    assert len(parts) >= 9
    for part in parts:
        mesh = trimesh.Trimesh(part.vertices, part.faces, process=False)
        assert mesh.is_volume, part.title
        assert KDTree(part.vertices).query(part.vertices * (-1, 1, 1))[0].max() < 0.005, part.title
        assert (abs(part.bounds[0, 2]) < 1e-3) == (part_name == "base"), part.title


@pytest.mark.parametrize("is_turned", [False, True])
def test_arm_posts_repeat_the_turning_of_the_legs(editor, is_turned):
    suggestions = editor.suggest(create_chair(is_turned), "arms", count=8, **POSE)
    (suggestion,) = (item for item in suggestions if item.title == "arms on posts")
    post = max(extract_new_members(suggestion), key=lambda member: member.extents[2])
    radii = np.linalg.norm(post.vertices[:, :2] - post.bounds[:, :2].mean(axis=0), axis=1)
    assert (np.ptp(radii) > 0.004) == is_turned
    assert post.bounds[0, 2] < SEAT_TOP < post.bounds[1, 2] - 0.15


def test_back_keeps_separate_posts(editor):
    chair = create_chair()
    suggestions = editor.suggest(chair, "back", count=6, **POSE)
    x, _, z = chair.triangles_center.T
    post_mask = (abs(x) > 0.18) & (z > SEAT_TOP + 0.01) & (z < 0.84)
    slat_mask = (abs(x) < 0.1) & (z > SEAT_TOP + 0.01)
    assert len({suggestion.title for suggestion in suggestions} & set(DESIGN_TITLES)) == 6
    for suggestion in suggestions:
        assert suggestion.graft.kept[post_mask].all() and not suggestion.graft.kept[slat_mask].any()


def test_ranking_prefers_designs_near_the_true_part(editor):
    examples = map(generate_ranking_examples, range(3_000_000, 3_000_008))
    ranks, design_counts = evaluate_design_ranking(editor.assembly_models.design_ranking, examples)
    assert (ranks / (design_counts - 1)).mean() < 0.33  # A random order gives 0.5.
