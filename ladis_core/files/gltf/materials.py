"""Convert the materials and texture coordinates of a glTF file to trimesh's representation."""

import numpy as np
from trimesh.transformations import planar_matrix
from trimesh.visual.material import PBRMaterial

from ladis_core.files.gltf.accessors import read_accessor
from ladis_core.files.gltf.container import GltfContainer, Json
from ladis_core.files.mesh_data import NON_COLOR_TEXTURES
from ladis_core.files.references import describe_missing_textures, open_image

_REPEAT = 10497
_LINEAR = 9729
_DEFAULT_SAMPLER = {"wrapS": _REPEAT, "wrapT": _REPEAT, "magFilter": _LINEAR}
_MATERIAL_FIELDS = (
    "name",
    "baseColorFactor",
    "metallicFactor",
    "roughnessFactor",
    "emissiveFactor",
    "doubleSided",
    "alphaMode",
    "alphaCutoff",
)
_SPECULAR_GLOSSINESS_FIELDS = {"diffuseFactor": "baseColorFactor", "diffuseTexture": "baseColorTexture"}


def read_materials(gltf: GltfContainer) -> list[PBRMaterial]:
    """Convert each material of `gltf`. A texture that is missing or unreadable becomes None."""
    images = [open_image(gltf.read_image(image)) for image in gltf.tree.get("images", ())]
    materials = []
    for material in map(_flatten_material, gltf.tree.get("materials", ())):
        fields = {key: material[key] for key in _MATERIAL_FIELDS if key in material}
        fields |= {key: np.clip(value, 0.0, 1.0).tolist() for key, value in fields.items() if key.endswith("Factor")}
        fields["name"] = str(fields.get("name") or "material")
        for texture_slot in ("baseColorTexture", *NON_COLOR_TEXTURES):
            if texture_slot in material:
                texture = gltf.tree["textures"][material[texture_slot]["index"]]
                alternatives = (texture, *texture.get("extensions", {}).values())
                image_indices = [alternative["source"] for alternative in alternatives if "source" in alternative]
                fields[texture_slot] = images[image_indices[0]] if image_indices else None
        materials.append(PBRMaterial(**fields))
    return materials


def get_uv_transform(gltf: GltfContainer, primitive: Json) -> tuple[str, np.ndarray, np.ndarray]:
    """Return the mapping `uv = attribute @ matrix + offset` of the base color texture of `primitive`, with v upward.

    Returns:
        The attribute's name, the (2, 2) matrix and the (2,) offset.
    """
    material = _flatten_material(gltf.tree["materials"][primitive["material"]]) if "material" in primitive else {}
    texture = material.get("baseColorTexture", {})
    transform = texture.get("extensions", {}).get("KHR_texture_transform", {})
    rotation = planar_matrix(theta=transform.get("rotation", 0))[:2, :2]
    matrix = (np.eye(2) * transform.get("scale", 1)) @ rotation.T * [1, -1]
    offset = np.multiply(transform.get("offset", 0), [1, -1]) + np.array([0, 1])
    return f"TEXCOORD_{transform.get('texCoord', texture.get('texCoord', 0))}", matrix, offset


def read_uv(gltf: GltfContainer, primitive: Json) -> np.ndarray | None:
    """Read the (n, 2) transformed base color texture coordinates of `primitive`, or None if it has none."""
    name, matrix, offset = get_uv_transform(gltf, primitive)
    if name not in primitive["attributes"]:
        return None
    return read_accessor(gltf, primitive["attributes"][name]) @ matrix + offset


def has_texture_options(tree: Json) -> bool:
    """Return whether `tree` has a wrap mode, magnification filter or texture strength that trimesh cannot store."""
    samplers = [{**_DEFAULT_SAMPLER, **sampler} for sampler in tree.get("samplers", ())]
    textures = [material.get(slot, {}) for material in tree.get("materials", ()) for slot in NON_COLOR_TEXTURES]
    has_custom_sampler = any(sampler[key] != value for sampler in samplers for key, value in _DEFAULT_SAMPLER.items())
    return has_custom_sampler or any(texture.get("scale", texture.get("strength", 1)) != 1 for texture in textures)


def describe_lost_textures(gltf: GltfContainer) -> set[str]:
    """Return the feature that a conversion loses if an image of `gltf` is missing or unreadable."""
    return describe_missing_textures(open_image(gltf.read_image(image)) for image in gltf.tree.get("images", ()))


def _flatten_material(material: Json) -> Json:
    """Move the PBR properties of `material` to the top level, approximating specular-glossiness as a dielectric."""
    fields = {**material, **material.get("pbrMetallicRoughness", {})}
    if extension := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        fields |= {new_key: extension[key] for key, new_key in _SPECULAR_GLOSSINESS_FIELDS.items() if key in extension}
        fields["metallicFactor"] = 0.0
    return fields
