"""The example prompts of the add-on's panel, which are the canonical prompts of the text encoder's labels."""

from collections.abc import Iterable

from ladis_core.editing.scene import Scene
from ladis_core.language.encoding.label_set import IntentLabel


def list_example_prompts(
    scene: Scene, labels: Iterable[IntentLabel], detects_parts: bool
) -> dict[str, list[list[str]]]:
    """Return the prompts for which every object of `scene` has the parts.

    Args:
        scene: The objects, of one category.
        labels: Those of the category.
        detects_parts: Whether to detect the optional parts and the repeated members, which would slow an edit
            down. Otherwise the only listed changes of structure are additions of whole parts.

    Returns:
        For each part, and for the whole object under the category's noun, one list of prompts for each attribute.
    """
    category, part_names = scene.category, (scene.category.name, *scene.common_parts)
    contexts = list(dict.fromkeys(scene_object.context for scene_object in scene.objects))
    inventories = []
    if detects_parts:
        from ladis_core.assembly.restructuring.applicability import PartInventory

        inventories = [PartInventory(context.encoding) for context in contexts]

    def is_applicable(label: IntentLabel) -> bool:
        if label.is_restructuring and inventories:
            sign = 1 if label.kind == "add" else -1
            return all(inventory.is_applicable(label.attribute, sign) for inventory in inventories)
        if label.is_restructuring:
            return label.kind == "add" and label.attribute == label.part and label.part not in part_names
        is_style = label.attribute not in category.dimensions
        return label.part in part_names and (is_style or all(label.attribute in item.dimensions for item in contexts))

    groups: dict[str, dict[str, list[str]]] = {name: {} for name in (category.name, *category.parts)}
    for label in labels:
        if label.is_edit and label.example and label.part in groups and is_applicable(label):
            groups[label.part].setdefault(label.attribute, []).append(label.example)
    return {
        category.noun if name == category.name else name: list(prompts.values())
        for name, prompts in groups.items()
        if prompts
    }
