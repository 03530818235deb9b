"""Scenes in which only some objects move, and the losses that a conversion reports."""

import numpy as np
import pytest
import trimesh
from sample_files import SHEAR, SUFFIXES, GltfBuilder, read_glb, write_file, write_textured_obj

from ladis_core.files import open_mesh


@pytest.mark.parametrize("seed", range(8))
def test_instances_share_mesh_only_if_deformed_equally(tmp_path, seed):
    rng = np.random.default_rng(seed)
    gltf = GltfBuilder()
    gltf.attributes["POSITION"] = gltf.add_accessor(-gltf.sphere.vertices)  # It contains -0.0.
    rotations = trimesh.unitize(rng.normal(size=(6, 4))).tolist()
    gltf.tree["nodes"] = [
        {"mesh": 0, "rotation": rotation, "translation": [3 * index, 0, 0]} for index, rotation in enumerate(rotations)
    ]
    gltf.tree["scenes"] = [{"nodes": list(range(6))}]
    document = open_mesh(gltf.write(tmp_path / "in.glb"))
    scale_offsets = rng.permutation([0, *rng.choice([0, 0.2, 0.5], 5)])
    vertices = document.surface.vertices.reshape(6, -1, 3).copy()
    moved_mask = gltf.sphere.vertices[:, 0] > 0
    for index, scale_offset in enumerate(scale_offsets):
        vertices[index, moved_mask] += scale_offset * (vertices[index, moved_mask] - [3 * index, 0, 0])
    document.save(vertices.reshape(-1, 3), tmp_path / "out.glb")

    actual = trimesh.load_scene(tmp_path / "out.glb", process=False).to_mesh()
    assert np.allclose(np.sort(actual.vertices, axis=0), np.sort(vertices.reshape(-1, 3), axis=0), atol=1e-5)
    (_, read_source_accessor) = read_glb(tmp_path / "in.glb")
    (tree, read_output_accessor) = read_glb(tmp_path / "out.glb")
    assert len(tree["meshes"]) == len(set(scale_offsets))
    for node, scale_offset in zip(tree["nodes"], scale_offsets, strict=True):
        attributes = tree["meshes"][node["mesh"]]["primitives"][0]["attributes"]
        assert (
            read_output_accessor(attributes["POSITION"])[~moved_mask].tobytes()
            == read_source_accessor(gltf.attributes["POSITION"])[~moved_mask].tobytes()
        )
        if not scale_offset:
            assert (node["mesh"], attributes) == (0, gltf.attributes)
            assert all(
                read_output_accessor(index).tobytes() == read_source_accessor(index).tobytes()
                for index in attributes.values()
            )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_stationary_object_is_bit_identical_when_coincident_object_moves(tmp_path, suffix):
    sphere = trimesh.creation.icosphere(1)
    document = open_mesh(trimesh.util.concatenate([sphere.copy(), sphere.copy()]).apply_scale(-1))
    document.mesh.vertex_normals  # noqa: B018 (caching them makes the file have normals)
    open_mesh(document.mesh).save(document.surface.vertices, tmp_path / f"in{suffix}")
    before = open_mesh(tmp_path / f"in{suffix}").surface
    vertices = before.vertices + 0.0
    stationary_faces = before.faces[80:]
    vertices[: len(vertices) // 2] = vertices[: len(vertices) // 2] @ SHEAR.T
    open_mesh(tmp_path / f"in{suffix}").save(vertices, tmp_path / f"out{suffix}")
    after = open_mesh(tmp_path / f"out{suffix}").surface
    assert after.vertices[stationary_faces].tobytes() == before.vertices[stationary_faces].tobytes()
    if suffix != ".stl":
        assert (
            after.normals[after.normal_indices[80:]].tobytes() == before.normals[before.normal_indices[80:]].tobytes()
        )


def test_conversion_reports_lost_features(tmp_path):
    gltf = GltfBuilder()
    gltf.tree["asset"]["copyright"] = "Ada"
    gltf.tree["nodes"][0] |= {"translation": [1, 0, 0], "extras": {"price": 3}}
    gltf.tree |= {"samplers": [{"magFilter": 9728}], "images": [{"uri": "gone.png"}]}
    document = open_mesh(gltf.write(tmp_path / "in.glb"))
    lost_features = "credits, custom properties, links to missing textures, object origins, texture options"
    assert document.save(document.surface.vertices, tmp_path / "out.obj") == [
        f"The OBJ file does not keep the source's {lost_features}."
    ]


def test_conversion_reports_missing_texture(tmp_path):
    path = write_textured_obj(tmp_path)
    write_file(tmp_path / "chair.mtl", b"newmtl wood\nmap_Kd gone.png\n")
    document = open_mesh(path)
    assert "links to missing textures" in document.save(document.surface.vertices, tmp_path / "out.glb")[0]
