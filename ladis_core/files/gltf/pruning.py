"""Remove the meshes, accessors and buffer views that an edit has left unreferenced."""

from collections.abc import Callable, Iterator
from typing import Any

from ladis_core.files.gltf.accessors import detach_buffer_view
from ladis_core.files.gltf.container import GltfContainer, Json

# For each collection, whether an integer is an index into it, given the keys of its parent and of itself.
# Extensions use the same keys as the core specification.
_REFERENCE_PREDICATES: dict[str, Callable[[str, str], bool]] = {
    "meshes": lambda parent_key, key: key == "mesh",
    "accessors": lambda parent_key, key: (
        parent_key in ("attributes", "targets")
        or key in ("indices", "inverseBindMatrices", "accessor")
        or (parent_key == "samplers" and key in ("input", "output"))
    ),
    "bufferViews": lambda parent_key, key: key == "bufferView",
}


def prune_unused_data(gltf: GltfContainer, original_tree: Json) -> None:
    """Remove from `gltf` the data that has become unreferenced since `original_tree`, and repack its buffers.

    Items that were already unreferenced are kept, because an unknown extension may refer to them.
    """
    _remove_unused_items(gltf.tree, original_tree, "meshes")
    removed_accessors = _remove_unused_items(gltf.tree, original_tree, "accessors")
    # Exporters pack many accessors into one view, which can be removed only after the remaining ones are detached.
    stale_views = {accessor["bufferView"] for accessor in removed_accessors if "bufferView" in accessor}
    for accessor in gltf.tree["accessors"]:
        if accessor.get("bufferView") in stale_views:
            detach_buffer_view(gltf, accessor)
    _remove_unused_items(gltf.tree, original_tree, "bufferViews")
    gltf.repack_buffers()


def _remove_unused_items(tree: Json, original_tree: Json, collection: str) -> list[Json]:
    """Remove and return unused items. The last items, usually new ones, fill the gaps, so most indices are stable."""
    items = tree[collection]
    references = list(_find_references(tree, collection))
    originally_used = {parent[key] for parent, key in _find_references(original_tree, collection)}
    used_indices = {parent[key] for parent, key in references}
    removed_indices = {
        index
        for index in range(len(items))
        if index not in used_indices and (index in originally_used or index >= len(original_tree[collection]))
    }
    removed_items = [items[index] for index in removed_indices]
    new_count = len(items) - len(removed_indices)
    moved_indices = (index for index in range(new_count, len(items)) if index not in removed_indices)
    index_map = dict(zip(moved_indices, sorted(removed_indices), strict=False))
    for old_index, new_index in index_map.items():
        items[new_index] = items[old_index]
    del items[new_count:]
    for parent, key in references:
        parent[key] = index_map.get(parent[key], parent[key])
    return removed_items


def _find_references(value: Any, collection: str, parent_key: str = "") -> Iterator[tuple[Json, str]]:
    """Yield the dictionary and key of each index into `collection` within the JSON `value`, outside `extras`."""
    if isinstance(value, list):
        for item in value:
            yield from _find_references(item, collection, parent_key)
    elif isinstance(value, dict) and parent_key != "extras":
        for key, item in value.items():
            if type(item) is int and _REFERENCE_PREDICATES[collection](parent_key, key):
                yield value, key
            else:
                yield from _find_references(item, collection, key)
