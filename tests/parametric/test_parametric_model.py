import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import trimesh

from ladis_core import LadisError
from ladis_core.batch.variants import VariantBatch
from ladis_core.files import OutputFile, open_mesh
from ladis_core.files.gltf.accessors import add_accessor, read_accessor
from ladis_core.files.gltf.container import GltfContainer
from ladis_core.files.gltf.targets import append_targets

EXAMPLE_PATH = Path(__file__).parents[2] / "examples/chair.glb"


@pytest.fixture(scope="module")
def model(editor):
    return editor.build_parametric_model(EXAMPLE_PATH)


def read_gltf(path):
    return GltfContainer(path.read_bytes(), path.parent)


def load_posed_vertices(path, weights):
    """Return the vertices of the file `path` with these `weights` of its morph targets, by name."""
    gltf = read_gltf(path)
    for mesh in gltf.tree["meshes"]:
        mesh["weights"] = [weights.get(name, 0.0) for name in mesh["extras"]["targetNames"]]
    output = OutputFile.from_path(path.with_name("posed.glb"), overwrite=True)
    output.write(lambda: gltf.to_bytes(output))
    return open_mesh(output.path).surface.vertices


def test_parameters_are_the_measured_dimensions(editor, model):
    dimensions = editor.measure(EXAMPLE_PATH)
    assert len(model.parameters) >= 10
    for name, parameter in model.parameters.items():
        assert parameter.value == pytest.approx(dimensions[name])
        assert parameter.minimum <= parameter.value <= parameter.maximum
    np.testing.assert_array_equal(model.compute_mesh({}).vertices, open_mesh(EXAMPLE_PATH).surface.vertices)


def test_values_are_measured_on_the_result(editor, model):
    values = {"seat height": 0.6, "seat width": 0.5}
    dimensions = editor.measure(model.compute_mesh(values), "+Y", "+Z")
    assert {name: dimensions[name] for name in values} == pytest.approx(values, abs=0.002)
    assert dimensions["back height"] == pytest.approx(model.parameters["back height"].value, rel=0.01)


def test_new_measurement_reproduces_every_range_end_of_a_table(editor):
    bounds = [((x - 0.03, y - 0.03, 0), (x + 0.03, y + 0.03, 0.71)) for x in (-0.6, 0.6) for y in (-0.3, 0.3)]
    bounds.append(((-0.7, -0.4, 0.71), (0.7, 0.4, 0.75)))
    table = trimesh.util.concatenate([trimesh.creation.box(bounds=np.array(box)) for box in bounds])
    model = editor.build_parametric_model(table, "+Z", "-Y", category="table")
    lengths = {name: parameter for name, parameter in model.parameters.items() if parameter.kind == "length"}
    assert {"table height", "table length", "table depth", "top thickness"} <= set(lengths)
    for name, parameter in lengths.items():
        for end in (parameter.minimum, parameter.maximum):
            dimensions = editor.measure(model.compute_mesh({name: end}), "+Z", "-Y", category="table")
            assert dimensions[name] == pytest.approx(end, abs=0.002)
            expected = {other: lengths[other].value for other in lengths if other != name}
            assert {other: dimensions[other] for other in expected} == pytest.approx(expected, rel=0.01)


def test_saved_targets_reach_the_ends_of_the_ranges(model, tmp_path):
    model.save(path := tmp_path / "parametric.glb")
    description = read_gltf(path).tree["meshes"][0]["extras"]["ladis"]["parameters"]["seat height"]
    assert description["targets"] == {"maximum": "seat height", "minimum": "seat height (minimum)"}
    for end, target_name in description["targets"].items():
        expected_vertices = model.compute_vertices({"seat height": description[end]})
        np.testing.assert_allclose(load_posed_vertices(path, {target_name: 1.0}), expected_vertices, atol=1e-5)
    with pytest.raises(LadisError, match=r"must end in \.glb"):
        model.save(tmp_path / "parametric.obj")


def test_saved_couplings_give_the_weights_of_two_parameters(model, tmp_path):
    model.save(path := tmp_path / "parametric.glb")
    descriptions = read_gltf(path).tree["meshes"][0]["extras"]["ladis"]["parameters"]
    weights = Counter({descriptions[name]["targets"]["maximum"]: 1.0 for name in ("back height", "back recline")})
    couplings = [coupling for description in descriptions.values() for coupling in description["couplings"]]
    corrections = [(name, factor * weights[first] * weights[second]) for name, first, second, factor in couplings]
    for name, correction in corrections:
        weights[name] += correction
    assert weights["back recline"] > 1.1
    values = {name: descriptions[name]["maximum"] for name in ("back height", "back recline")}
    np.testing.assert_allclose(load_posed_vertices(path, weights), model.compute_vertices(values), atol=1e-5)


def test_cabinet_with_handles_becomes_parametric(editor):
    bounds = [((-0.5, -0.25, 0), (0.5, 0.25, 0.9))]
    bounds += [((-0.48, -0.27, z), (0.48, -0.25, z + 0.27)) for z in (0.03, 0.32, 0.61)]
    bounds += [((-0.06, -0.3, z), (0.06, -0.27, z + 0.02)) for z in (0.16, 0.45, 0.74)]
    cabinet = trimesh.util.concatenate([trimesh.creation.box(bounds=np.array(box)) for box in bounds])
    model = editor.build_parametric_model(cabinet, "+Z", "-Y", category="storage")
    assert model.parameters["handle size"].value == pytest.approx(0.12, abs=1e-3)
    assert model.compute_mesh({"storage width": 1.4}).extents == pytest.approx((1.4, 0.55, 0.9), abs=0.002)


def test_millimeter_mesh_is_saved_in_meters(editor, tmp_path):
    box = trimesh.creation.box((400, 300, 800))
    model = editor.build_parametric_model(box, "+Z", "-Y", category="generic", units="mm")
    assert model.compute_mesh({"generic height": 1.0}).extents == pytest.approx((400, 300, 1000), abs=0.5)
    model.save(path := tmp_path / "box.glb")
    extents = np.ptp(load_posed_vertices(path, {"generic height": 1.0}), axis=0)
    assert extents == pytest.approx((0.4, model.parameters["generic height"].maximum, 0.3), abs=5e-4)


def test_existing_targets_keep_their_weights_and_animation():
    gltf = read_gltf(EXAMPLE_PATH)
    node_index, node = next((index, node) for index, node in enumerate(gltf.tree["nodes"]) if "mesh" in node)
    mesh = gltf.tree["meshes"][node["mesh"]]
    offsets = {node_index: {(0, "0/POSITION"): read_accessor(gltf, mesh["primitives"][0]["attributes"]["POSITION"])}}
    append_targets(gltf, ["old"], offsets, {})
    mesh["weights"] = [0.5]
    keyframes = add_accessor(gltf, np.array([[0.25], [1]]), is_vertex_data=False)
    channel = {"sampler": 0, "target": {"node": node_index, "path": "weights"}}
    gltf.tree["animations"] = [{"samplers": [{"input": keyframes, "output": keyframes}], "channels": [channel]}]

    append_targets(gltf, ["new"], offsets, {})
    assert (mesh["extras"]["targetNames"], mesh["weights"]) == (["old", "new"], [0.5, 0])
    sampler = gltf.tree["animations"][0]["samplers"][channel["sampler"]]
    assert read_accessor(gltf, sampler["output"]).ravel().tolist() == [0.25, 0, 1, 0]
    with pytest.raises(LadisError, match='already has a morph target "new"'):
        append_targets(gltf, ["new"], offsets, {})


def test_batch_writes_each_variant_and_its_values(model, tmp_path):
    batch = VariantBatch(tmp_path, ["seat height=0.4:0.6"], 2)
    batch.write_variants([Path("=chair.glb")], lambda _: model, print)
    with (tmp_path / "variants.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["out"], float(row["seat height"])) for row in csv.DictReader(file)]
    assert rows == [("'=chair-1.glb", 0.4), ("'=chair-2.glb", 0.6)]
    heights = [open_mesh(tmp_path / f"=chair-{number}.glb").mesh.extents[1] for number in (1, 2)]
    assert heights[1] - heights[0] == pytest.approx(0.2, abs=0.002)
    with pytest.raises(LadisError, match="exists"):
        batch.write_variants([Path("=chair.glb")], lambda _: model, print)
