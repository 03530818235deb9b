"""Small fixtures with the edge cases of real files, written independently of the code under test."""

import json
import struct
from io import BytesIO

import numpy as np
import trimesh
from PIL import Image

from ladis_core.geometry.graft import Graft

SUFFIXES = [".obj", ".glb", ".gltf", ".ply", ".stl"]
SHEAR = np.array([[0.6, 0.2, 0.0], [0.0, 1.3, 0.1], [0.1, 0.0, 1.0]])

OBJ_TEXT = b"""# a seat and a leg
mtllib chair.mtl
o Seat
v 0 0 0
v 2 0 0  # rear corner
v 2 0 2
v 0 0 2
vt 0 0
vt 1 0
vt 1 1
vt 0 1
vn 0 -1 0
usemtl wood
s off
f 1/1/1 2/2/1 3/3/1 4/4/1
o Leg
v 0 -1 0
v 1 -1 1
vn 0 0 -1
usemtl red paint
f 1/3/2 2/4/2 5/1/2
f -1//1 -2//1 -3//1
l 5 6
"""
MTL_TEXT = b"newmtl wood\nmap_Kd -s 1 1 1 maps/old oak.png\n\nnewmtl red paint\nKd 1 0 0\n"


def create_png(color=(0, 0, 255)):
    Image.new("RGB", (4, 4), color).save(data := BytesIO(), "PNG")
    return data.getvalue()


def write_file(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def write_textured_obj(directory, text=OBJ_TEXT):
    write_file(directory / "chair.mtl", MTL_TEXT)
    write_file(directory / "maps/old oak.png", create_png())
    return write_file(directory / "chair.obj", text)


def write_sphere(directory, suffix):
    """Write an off-center ellipsoid with trimesh."""
    mesh = trimesh.creation.icosphere(1).apply_scale([1, 2, 3]).apply_translation([1, 5, 9])
    if suffix == ".gltf":
        return write_file(
            directory / "ball.gltf", trimesh.exchange.gltf.export_gltf(mesh, embed_buffers=True)["model.gltf"]
        )
    mesh.export(directory / f"ball{suffix}")
    return directory / f"ball{suffix}"


def create_removal_graft(surface, removed_indices):
    graft = Graft.from_unchanged_mesh(surface.vertices.copy(), surface.faces)
    graft.kept[removed_indices] = False
    return graft


def add_box(graft, donor_index, position=(9, 9, 9)):
    """Add a generated box whose corner attributes are interpolated within the face `donor_index`."""
    box = trimesh.creation.box()
    barycentric = (box.vertices @ [[0.2, 0], [0, 0.2], [0.1, 0.1]] + 0.25)[box.faces]
    weights = np.dstack([barycentric, 1 - barycentric.sum(axis=2)])
    return graft.add_submesh(box.vertices + position, box.faces, np.full(12, donor_index), weights)


def add_mirror_copy(graft, surface, copied_indices):
    """Add a copy of the faces `copied_indices`, mirrored across x = 10."""
    vertex_indices, faces = np.unique(surface.faces[copied_indices], return_inverse=True)
    vertices = surface.vertices[vertex_indices] * [-1, 1, 1] + [20, 0, 0]
    weights = np.tile(np.eye(3)[::-1], (len(copied_indices), 1, 1))
    return graft.add_submesh(vertices, faces.reshape(-1, 3)[:, ::-1], np.asarray(copied_indices), weights, is_copy=True)


def save_document(document, path):
    assert document.save(document.surface.vertices, path) == []
    return path


def snapshot_directory(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def normalize_vectors(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class GltfBuilder:
    """A glTF with one smooth sphere in one node, which a test extends."""

    COMPONENTS = {"uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}  # noqa: RUF012
    TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}  # noqa: RUF012

    def __init__(self):
        self.sphere = trimesh.creation.icosphere(1)
        self.binary = b""
        self.tree = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": [], "scenes": [{"nodes": [0]}]}
        self.attributes = {
            "POSITION": self.add_accessor(self.sphere.vertices),
            "NORMAL": self.add_accessor(self.sphere.vertices),
        }
        self.primitive = {
            "attributes": self.attributes,
            "indices": self.add_accessor(self.sphere.faces.reshape(-1, 1), "uint16"),
        }
        self.tree |= {"meshes": [{"primitives": [self.primitive]}], "nodes": [{"name": "Ball", "mesh": 0}]}

    def add_accessor(self, values, dtype="float32", **fields):
        values = np.asarray(values, dtype)
        self.tree["bufferViews"].append({"buffer": 0, "byteOffset": len(self.binary), "byteLength": values.nbytes})
        self.binary += values.tobytes() + bytes(-values.nbytes % 4)
        layout = {"componentType": self.COMPONENTS[dtype], "count": len(values), "type": self.TYPES[values.shape[1]]}
        bounds = {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
        self.tree["accessors"].append({"bufferView": len(self.tree["bufferViews"]) - 1, **layout, **bounds, **fields})
        return len(self.tree["accessors"]) - 1

    def write(self, path):
        self.tree["buffers"] = [{"byteLength": len(self.binary)}]
        if path.suffix == ".gltf":
            self.tree["buffers"][0]["uri"] = write_file(path.with_suffix(".bin"), self.binary).name
            return write_file(path, json.dumps(self.tree).encode())
        text = json.dumps(self.tree).encode()
        text += b" " * (-len(text) % 4)
        body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.binary), b"BIN\0")
        return write_file(path, struct.pack("<4sII", b"glTF", 2, 12 + len(body + self.binary)) + body + self.binary)


def read_glb(path):
    """Return the JSON tree, and a function that reads the stored values of a non-sparse accessor."""
    data = path.read_bytes()
    length = int.from_bytes(data[12:16], "little")
    tree = json.loads(data[20 : 20 + length])

    def read_accessor(index):
        accessor = tree["accessors"][index]
        view = tree["bufferViews"][accessor["bufferView"]]
        component_count = {name: count for count, name in GltfBuilder.TYPES.items()}[accessor["type"]]
        dtype = np.dtype({code: name for name, code in GltfBuilder.COMPONENTS.items()}[accessor["componentType"]])
        start = 28 + length + view["byteOffset"] + accessor.get("byteOffset", 0)
        strides = view.get("byteStride", component_count * dtype.itemsize), dtype.itemsize
        return np.ndarray((accessor["count"], component_count), dtype, data, start, strides)

    return tree, read_accessor
