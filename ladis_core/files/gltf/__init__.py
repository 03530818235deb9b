"""glTF and GLB. The JSON tree remains a plain dictionary, which preserves unknown properties and extensions."""

from ladis_core.files.gltf.file import GltfFile

__all__ = ["GltfFile"]
