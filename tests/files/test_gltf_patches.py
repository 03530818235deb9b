"""Grafts of glTF files."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from sample_files import (
    GltfBuilder,
    add_box,
    add_mirror_copy,
    create_png,
    create_removal_graft,
    normalize_vectors,
    read_glb,
    save_document,
    write_file,
)

from ladis_core.editing.subdivision import create_edge_split_graft
from ladis_core.files import open_mesh


def save_grafted_gltf(gltf, directory, create_graft):
    """Save `gltf` with a graft, check its triangles, and return the graft and the result of `read_glb`."""
    document = open_mesh(gltf.write(directory / "in.glb"))
    result = document.grafted(graft := create_graft(document.surface))
    saved = open_mesh(save_document(result, directory / "out.glb")).mesh
    for field in ("triangles_center", "triangles_cross"):
        assert np.allclose(*(np.sort(getattr(mesh, field), axis=0) for mesh in (saved, result.mesh)), atol=1e-4)
    return graft, *read_glb(directory / "out.glb")


def create_rigged_gltf():
    """Create a glTF with a posed skin, a weighted morph target and every type of attribute."""
    gltf = GltfBuilder()
    points = gltf.sphere.vertices
    vertex_count = len(gltf.sphere.vertices)
    skin_weights = np.random.default_rng(0).dirichlet(np.ones(4), vertex_count)
    gltf.attributes |= {
        "JOINTS_0": gltf.add_accessor((np.arange(vertex_count)[:, None] + np.arange(4)) % 7, "uint8"),
        "WEIGHTS_0": gltf.add_accessor(skin_weights),
        "TEXCOORD_0": gltf.add_accessor(points[:, :2]),
        "TEXCOORD_1": gltf.add_accessor(points[:, 1:]),
        "TANGENT": gltf.add_accessor(
            np.c_[normalize_vectors(np.cross(points, [0.3, 0.5, 0.7])), np.ones(vertex_count)]
        ),
        "COLOR_0": gltf.add_accessor(np.c_[100 * points + 100, np.full(vertex_count, 255)], "uint8", normalized=True),
        "_PART": gltf.add_accessor(10 * np.arange(vertex_count)[:, None]),
    }
    gltf.primitive["targets"] = [{"POSITION": gltf.add_accessor(points * [1, 0, 2])}]
    gltf.tree["meshes"][0] |= {"weights": [0.25], "extras": {"targetNames": ["Sag"]}}
    gltf.tree["skins"] = [{"joints": list(range(1, 8))}]
    joint_nodes = [{"translation": [0, 0.01 * index, 0]} for index in range(1, 7)]
    gltf.tree["nodes"] = [{"name": "Ball", "mesh": 0, "skin": 0}, {"children": list(range(2, 8))}, *joint_nodes]
    gltf.tree["scenes"] = [{"nodes": [0, 1]}]
    sampler = {"input": gltf.add_accessor([[0], [1]]), "output": gltf.add_accessor([[0], [1]])}
    gltf.tree["animations"] = [
        {"samplers": [sampler], "channels": [{"sampler": 0, "target": {"node": 0, "path": "weights"}}]}
    ]
    gltf.tree |= {"extensionsUsed": ["ACME_tag"], "extensions": {"ACME_tag": {"table": gltf.add_accessor([[4], [2]])}}}
    return gltf


def test_graft_interpolates_all_attributes_and_preserves_other_data(tmp_path):
    gltf = create_rigged_gltf()
    graft, tree, read_output_accessor = save_grafted_gltf(
        gltf, tmp_path, lambda surface: add_box(create_removal_graft(surface, range(30)), 40)
    )
    _, read_source_accessor = read_glb(tmp_path / "in.glb")
    assert all(tree[key] == gltf.tree[key] for key in ("nodes", "skins", "animations", "extensions", "scenes"))
    assert read_output_accessor(tree["extensions"]["ACME_tag"]["table"]).tolist() == [[4], [2]]
    (primitive,) = tree["meshes"][0]["primitives"]
    faces = read_output_accessor(primitive["indices"]).reshape(-1, 3)
    donor_vertices = gltf.sphere.faces[40]
    arrays = {
        name: (read_source_accessor(index), read_output_accessor(primitive["attributes"][name]))
        for name, index in gltf.attributes.items()
    }
    arrays["morph"] = (
        read_source_accessor(gltf.primitive["targets"][0]["POSITION"]),
        read_output_accessor(primitive["targets"][0]["POSITION"]),
    )
    for source_values, output_values in arrays.values():
        assert output_values[faces[:50]].tobytes() == source_values[gltf.sphere.faces[30:]].tobytes()
    for name, tolerance in (("TEXCOORD_0", 1e-6), ("TEXCOORD_1", 1e-6), ("morph", 1e-6), ("COLOR_0", 0.51)):
        assert np.allclose(arrays[name][1][faces[50:]], graft.weights @ arrays[name][0][donor_vertices], atol=tolerance)

    box_arrays = {name: output_values[faces[50:]] for name, (_, output_values) in arrays.items()}
    assert set(box_arrays["_PART"].ravel()) <= set(10 * donor_vertices)
    assert np.allclose(box_arrays["WEIGHTS_0"].sum(axis=2), 1) and np.diff(np.sort(box_arrays["JOINTS_0"])).all()
    assert np.allclose(box_arrays["NORMAL"], trimesh.creation.box().face_normals[:, None], atol=1e-6)
    assert np.allclose((box_arrays["TANGENT"][..., :3] * box_arrays["NORMAL"]).sum(axis=2), 0, atol=1e-6)
    assert np.allclose(np.linalg.norm(box_arrays["TANGENT"][..., :3], axis=2), 1)


def test_mirrored_copy_has_mirrored_tangents(tmp_path):
    _, tree, read_accessor = save_grafted_gltf(
        create_rigged_gltf(),
        tmp_path,
        lambda surface: add_mirror_copy(create_removal_graft(surface, []), surface, range(80)),
    )
    tangents = read_accessor(tree["meshes"][0]["primitives"][0]["attributes"]["TANGENT"])
    assert np.allclose(tangents[42:], tangents[:42] * [-1, 1, 1, -1], atol=0.01)


def test_removed_object_is_pruned_with_its_data(tmp_path):
    gltf = create_rigged_gltf()
    points = np.eye(3)
    shared_accessor = gltf.add_accessor(np.r_[points + 77, points])  # Two meshes share this buffer view.
    gltf.tree["accessors"][shared_accessor] |= {"count": 3}
    gltf.tree["accessors"].append({**gltf.tree["accessors"][shared_accessor], "byteOffset": 36})
    gltf.tree["meshes"][0]["primitives"].append(
        {"attributes": {"POSITION": shared_accessor}, "targets": [{"POSITION": shared_accessor}]}
    )
    gltf.tree["meshes"].append({"name": "Cushion", "primitives": [{"attributes": {"POSITION": shared_accessor + 1}}]})
    gltf.tree["nodes"].append({"mesh": 1})
    gltf.tree["scenes"][0]["nodes"].append(8)
    _, tree, _ = save_grafted_gltf(gltf, tmp_path, lambda surface: create_removal_graft(surface, range(81)))
    assert [mesh["name"] for mesh in tree["meshes"]] == ["Cushion"]
    assert (tree["nodes"][0], tree["nodes"][8], tree.get("animations")) == ({"name": "Ball"}, {"mesh": 0}, None)
    assert tree["buffers"] == [{"byteLength": points.size * 4 + 8}]  # The extension's table has 8 bytes.


def test_graft_preserves_shared_vertices_and_lines(tmp_path):
    gltf = GltfBuilder()
    primitive_indices = [(4, gltf.sphere.faces[:60]), (4, gltf.sphere.faces[60:]), (1, gltf.sphere.faces[0, :2])]
    gltf.tree["meshes"][0]["primitives"] = [
        {"attributes": gltf.attributes, "mode": mode, "indices": gltf.add_accessor(indices.reshape(-1, 1), "uint16")}
        for mode, indices in primitive_indices
    ]
    _, tree, read_accessor = save_grafted_gltf(gltf, tmp_path, lambda surface: create_removal_graft(surface, range(60)))
    faces, line = tree["meshes"][0]["primitives"]
    points = read_accessor(line["attributes"]["POSITION"])
    assert faces["attributes"] == line["attributes"]
    assert len(points) == len({*primitive_indices[1][1].ravel(), *primitive_indices[2][1]})
    assert np.allclose(points[read_accessor(line["indices"]).ravel()], gltf.sphere.vertices[primitive_indices[2][1]])


@pytest.mark.parametrize(
    ("changed_instances", "expected_meshes"), [([0, 1, 2], [0, 0, 0]), ([0, 2], [1, 0, 1]), ([1], [0, 1, 0])]
)
def test_equally_grafted_instances_share_mesh(tmp_path, changed_instances, expected_meshes):
    gltf = GltfBuilder()
    rotated_node = {"mesh": 0, "translation": [5, 0, 0], "rotation": [0, 0.6, 0, 0.8], "scale": [2, 2, 2]}
    gltf.tree["nodes"] = [{"mesh": 0}, {"mesh": 0, "translation": [0, 9, 0], "scale": [1, 2, -1]}, rotated_node]
    gltf.tree["scenes"] = [{"nodes": [0, 1, 2]}]

    def create_graft(surface):
        face_indices = np.arange(240)
        changed_mask = np.isin(face_indices // 80, changed_instances)
        graft, _ = create_edge_split_graft(
            surface.vertices, surface.faces, (changed_mask & (face_indices % 80 >= 70)).repeat(3).reshape(-1, 3)
        )
        return replace(graft, kept=graft.kept & ~(changed_mask & (face_indices % 80 < 30)))

    _, tree, read_accessor = save_grafted_gltf(gltf, tmp_path, create_graft)
    assert [node["mesh"] for node in tree["nodes"]] == expected_meshes
    for mesh in tree["meshes"]:
        points, normals = (read_accessor(mesh["primitives"][0]["attributes"][name]) for name in ("POSITION", "NORMAL"))
        assert np.allclose(normalize_vectors(points), normals, atol=0.1)


def test_extended_uvs_invert_texture_transform(tmp_path):
    gltf = create_rigged_gltf()
    transform = {"scale": [2, 3], "rotation": 1, "offset": [0.5, 0]}
    texture = {"index": 0, "texCoord": 1, "extensions": {"KHR_texture_transform": transform}}
    gltf.primitive["material"] = 0
    gltf.tree |= {"materials": [{"pbrMetallicRoughness": {"baseColorTexture": texture}}], "textures": [{"source": 0}]}
    gltf.tree["images"] = [{"uri": write_file(tmp_path / "oak.png", create_png()).name}]
    document = open_mesh(gltf.write(tmp_path / "in.glb"))
    path = save_document(document.with_uv(uv := document.surface.uv * [1, 2]), tmp_path / "out.glb")
    assert np.allclose(open_mesh(path).surface.uv, uv, atol=1e-5)
    tree, read_accessor = read_glb(path)
    assert all(tree[key] == gltf.tree[key] for key in ("meshes", "nodes", "skins", "animations", "materials"))
    assert np.array_equal(read_accessor(gltf.attributes["TEXCOORD_0"]), gltf.sphere.vertices[:, :2].astype("f4"))
