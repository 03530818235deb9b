"""Convert a model between the formats that Blender supports. Blender runs this script; the engine never imports it.

blender --background --python blender_convert.py -- chair.fbx chair.glb [--overwrite]
"""

import argparse
import json
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Vector
from mathutils.kdtree import KDTree

USD_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
MAX_NAME_BYTES = 63
INSTANCE_TOLERANCE = 1e-3  # relative to the largest offset
# The operators for each suffix, best first. Blender 4.5 added wm.fbx_import, which also reads ASCII files, and 5.0
# removed Collada.
IMPORTERS = {
    ".blend": ["wm.open_mainfile"],
    ".fbx": ["wm.fbx_import", "import_scene.fbx"],
    ".dae": ["wm.collada_import"],
    ".abc": ["wm.alembic_import"],
    **{suffix: ["wm.usd_import"] for suffix in USD_SUFFIXES},
    **{suffix: ["import_scene.gltf"] for suffix in (".glb", ".gltf")},
}
EXPORTERS = {
    ".blend": ["wm.save_as_mainfile"],
    ".fbx": ["export_scene.fbx"],
    ".dae": ["wm.collada_export"],
    ".abc": ["wm.alembic_export"],
    **{suffix: ["wm.usd_export"] for suffix in USD_SUFFIXES},
    ".glb": ["export_scene.gltf"],
}
OPERATOR_OPTIONS: dict[str, dict[str, object]] = {
    "wm.open_mainfile": {"load_ui": False, "use_scripts": False},
    "wm.save_as_mainfile": {"copy": True, "relative_remap": True},
    "export_scene.fbx": {
        "path_mode": "COPY",
        "embed_textures": True,
        "use_custom_props": True,
        "add_leaf_bones": False,
    },
    "export_scene.gltf": {"export_format": "GLB", "export_apply": True, "export_extras": True},
}


def find_operator(operators_by_suffix: dict[str, list[str]], path: Path) -> Callable[..., object]:
    """Return the first operator for the suffix of `path` that this Blender has, with its options bound.

    Raises:
        ValueError: There is none.
    """
    suffix = path.suffix.lower()
    if suffix not in operators_by_suffix:
        raise ValueError(f"{path.name} must end in one of {', '.join(operators_by_suffix)}")
    for operator_id in operators_by_suffix[suffix]:
        module_name, name = operator_id.split(".")
        module = getattr(bpy.ops, module_name)
        if name in dir(module):  # `hasattr` is true for any name.
            return partial(getattr(module, name), **OPERATOR_OPTIONS.get(operator_id, {}))
    raise ValueError(f"Blender {bpy.app.version_string} does not support {suffix} files")


def read_positions(elements: Any) -> np.ndarray:
    """Return the (n, 3) local positions of a mesh's vertices or of a shape key's points."""
    positions = np.empty((len(elements), 3), np.float32)
    elements.foreach_get("co", positions.ravel())
    return positions


def compute_local_offsets(obj: Any, positions: np.ndarray, displacements: np.ndarray) -> np.ndarray:
    """Return the (n, 3) local displacement of each vertex of `obj`: that of the nearest of the world `positions`."""
    tree = KDTree(len(positions))
    for index, position in enumerate(positions.tolist()):
        tree.insert(position, index)
    tree.balance()
    evaluated_mesh = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    vertices = (evaluated_mesh if len(evaluated_mesh.vertices) == len(obj.data.vertices) else obj.data).vertices
    matrix = np.array(obj.matrix_world)
    world_positions = read_positions(vertices) @ matrix[:3, :3].T + matrix[:3, 3]
    nearest_indices = [tree.find(position)[1] for position in world_positions.tolist()]
    return displacements[nearest_indices] @ np.linalg.pinv(matrix[:3, :3]).T


def displace_vertices(arrays: dict[str, np.ndarray]) -> None:
    """Apply the displacements that `BlenderFile.convert_deformed` wrote to the base meshes and their shape keys."""
    offsets_by_object: dict[Any, np.ndarray] = {}
    for name in set(arrays["names"].tolist()):
        obj = bpy.data.objects.get(name)
        if obj and obj.type == "MESH" and not (obj.library or obj.data.library):
            rows = np.isin(arrays["name_indices"], np.flatnonzero(arrays["names"] == name))
            offsets_by_object[obj] = compute_local_offsets(
                obj, arrays["positions"][rows], arrays["displacements"][rows]
            )
    for mesh in {obj.data for obj in offsets_by_object}:
        # Instances keep sharing a mesh if their offsets are equal.
        variants: list[tuple[np.ndarray, list[Any]]] = []
        for obj in (obj for obj in bpy.data.objects if obj.data == mesh):
            offsets = offsets_by_object.get(obj, np.zeros((len(mesh.vertices), 3)))
            tolerance = INSTANCE_TOLERANCE * np.abs(offsets).max(initial=0)
            users = next((users for other, users in variants if np.allclose(offsets, other, 0, tolerance)), None)
            if users is None:
                variants.append((offsets, users := []))
            users.append(obj)
        variant_meshes = [mesh, *(mesh.copy() for _ in variants[1:])]
        for variant_mesh, (offsets, users) in zip(variant_meshes, variants, strict=True):
            shape_keys = variant_mesh.shape_keys.key_blocks if variant_mesh.shape_keys else ()
            for elements in (variant_mesh.vertices, *(key.data for key in shape_keys)):
                elements.foreach_set("co", (read_positions(elements) + offsets).astype(np.float32).ravel())
            variant_mesh.update()
            for obj in users:
                obj.data = variant_mesh


def translate_bones(armature: Any, offsets: dict[str, Any]) -> None:
    """Move the rest position of each bone of the active object `armature` by the world offset of its name."""
    to_local = armature.matrix_world.to_3x3().inverted_safe()
    bpy.ops.object.mode_set(mode="EDIT")
    bones = sorted(armature.data.edit_bones, key=lambda bone: len(bone.parent_recursive))
    for bone, head, tail in [(bone, bone.head.copy(), bone.tail.copy()) for bone in bones]:
        offset = to_local @ offsets.get(bone.name, Vector())
        bone.head, bone.tail = head + offset, tail + offset  # A connected head also moves its parent's tail.
    bpy.ops.object.mode_set(mode="OBJECT")


def translate_markers(offsets: dict[str, Any]) -> None:
    """Move the bones and the objects that `offsets` names by its world vectors. Their children do not follow."""
    view_layer: Any = bpy.context.view_layer
    objects = [obj for obj in view_layer.objects if not obj.library]
    targets = {obj: obj.matrix_world.translation.copy() for obj in objects}
    for obj in objects:
        if obj.type != "MESH":
            targets[obj] += offsets.get(obj.name, Vector())
        if obj.type == "ARMATURE" and obj.visible_get() and offsets.keys() & obj.data.bones.keys():
            view_layer.objects.active = obj
            translate_bones(obj, offsets)
    generation = [obj for obj in objects if not obj.parent]
    while generation:
        view_layer.update()
        for obj in targets.keys() & generation:
            to_parent = obj.matrix_basis.to_3x3() @ obj.matrix_world.to_3x3().inverted_safe()
            obj.location += to_parent @ (targets[obj] - obj.matrix_world.translation)
        generation = [child for obj in generation for child in obj.children]


def remove_edit_history() -> None:
    """Remove the add-on's history from the open file, and the earlier meshes that only the history uses."""
    prompt_key_names = set()  # Format 1 named an edit's shape key after its prompt.
    used_meshes = [mesh for mesh in bpy.data.meshes if mesh.users]
    for obj in bpy.data.objects:
        for entry in obj.get("ladis_history") or []:
            if entry and "text" in entry:
                prompt_key_names.add(json.loads(entry["text"]).get("key"))
        obj.pop("ladis_history", None)
        obj.pop("ladis_edits", None)
    bpy.data.batch_remove([text for text in bpy.data.texts if text.name.startswith(".LADIS edit ")])
    bpy.data.batch_remove([mesh for mesh in used_meshes if not mesh.users])
    for shape_keys in bpy.data.shape_keys:
        for key in shape_keys.key_blocks:
            if key.name in prompt_key_names:
                key.name = "_" * MAX_NAME_BYTES  # Blender saves the whole buffer, including the tail of an old name.
                key.name = "LADIS Edit"


def export_model(path: Path, final_directory: Path) -> None:
    """Export the open file to `path`. A .blend is saved in `final_directory` first, which its relative paths need."""
    export_file = find_operator(EXPORTERS, path)
    if path.suffix.lower() == ".blend":
        export_file(filepath=str(temporary_path := final_directory / f".ladis-{secrets.token_hex(6)}.partial"))
        shutil.move(temporary_path, path)
    else:
        export_file(filepath=str(path))


def export_atomically(output_path: Path, final_directory: Path | None = None) -> None:
    """Export the open file to a temporary directory, then move its textures and finally the model into position.

    Raises:
        ValueError: A texture would replace a different file. Nothing has been moved.
    """
    with tempfile.TemporaryDirectory(dir=output_path.parent, prefix=".ladis-") as staging_directory:
        staged_model = Path(staging_directory, output_path.name)
        export_model(staged_model, final_directory or output_path.parent)
        destinations = {
            staged_path: output_path.parent / staged_path.relative_to(staging_directory)
            for staged_path in Path(staging_directory).rglob("*")
            if staged_path.is_file() and staged_path != staged_model
        }
        for staged_path, destination in destinations.items():
            if destination.exists() and destination.read_bytes() != staged_path.read_bytes():
                raise ValueError(f"its texture would replace {destination}. Write to another directory")
        destinations[staged_model] = output_path
        for staged_path, destination in destinations.items():
            destination.parent.mkdir(parents=True, exist_ok=True)
            staged_path.replace(destination)


def load_model(input_path: Path) -> None:
    """Replace the open file with `input_path`, without its edit history.

    Raises:
        ValueError: The suffix is unsupported, or the file is missing or has no mesh.
    """
    import_file = find_operator(IMPORTERS, input_path)
    if not input_path.is_file():
        raise ValueError("there is no such file")
    bpy.ops.wm.read_factory_settings(use_empty=True)
    import_file(filepath=str(input_path))
    if not any(obj.type == "MESH" for obj in bpy.data.objects):
        raise ValueError("Blender found no mesh in it")
    remove_edit_history()


def convert_model(arguments: argparse.Namespace) -> None:
    """Convert a model as the command-line `arguments` specify. The target is written last, so it marks success."""
    output_path = arguments.target.absolute()
    find_operator(EXPORTERS, output_path)
    if output_path.exists() and not arguments.overwrite:
        raise ValueError(f"{output_path} already exists. Choose another name, or pass --overwrite")
    load_model(arguments.source.absolute())
    if arguments.list_references:
        arguments.list_references.write_text(json.dumps(sorted(bpy.utils.blend_paths(absolute=True))))
    if arguments.displace:
        with np.load(arguments.displace) as archive:
            arrays = dict(archive)
        displace_vertices(arrays)
        markers = zip(arrays["marker_names"].tolist(), arrays["marker_offsets"], strict=True)
        if offsets := {name: Vector(offset) for name, offset in markers if offset.any()}:
            translate_markers(offsets)
    if arguments.also_write:
        export_atomically(arguments.also_write)
    export_atomically(output_path, arguments.relative_to)


def main() -> None:
    """Parse the arguments after "--", and convert the model."""
    parser = argparse.ArgumentParser(prog="blender --background --python blender_convert.py --")
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--overwrite", action="store_true", help="replace the target if it exists")
    parser.add_argument("--displace", type=Path, metavar="NPZ", help="vertex displacements, from the engine")
    parser.add_argument("--also-write", type=Path, metavar="PATH", help="a second target, for the engine to check")
    parser.add_argument("--list-references", type=Path, metavar="JSON", help="for the source's external files")
    parser.add_argument("--relative-to", type=Path, metavar="DIR", help="where the engine will move the target")
    arguments = parser.parse_args(sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else [])
    try:
        convert_model(arguments)
    except (ValueError, OSError, RuntimeError) as error:
        cause = str(error).strip().splitlines()[-1].rstrip(".")
        sys.exit(f"Cannot convert {arguments.source}: {cause}.")
    print(f"Wrote {arguments.target}")


if __name__ == "__main__":
    main()
