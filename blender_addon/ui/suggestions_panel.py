"""The operators and the subpanel for part suggestions, completion and the user's part libraries."""

from typing import TYPE_CHECKING, Any, NamedTuple

import bpy
import bpy.utils.previews
from bpy.props import EnumProperty, IntProperty, StringProperty

from .. import lazy_imports
from ..engine import library_indexes
from ..errors import LadisError
from ..scene import ids, related_objects
from ..tasks import Task
from . import widgets
from .panel import CollapsedPanel
from .selection import get_selected_uids
from .settings import SUGGESTED_PART_ITEMS, get_input_constraints
from .task_operator import TaskOperator

if TYPE_CHECKING:
    from ..editing.suggestions import SuggestionSet

THUMBNAIL_SCALE = 5  # In multiples of the icon size.


class DisplayedSuggestions(NamedTuple):
    """A suggestion set, and the preview collection of its thumbnails, keyed by index as a string."""

    suggestion_set: "SuggestionSet"
    thumbnails: Any


displayed_suggestions: DisplayedSuggestions | None = None


def clear_suggestions() -> None:
    """Remove the suggestions from the panel, and release their thumbnails."""
    global displayed_suggestions
    if displayed_suggestions:
        bpy.utils.previews.remove(displayed_suggestions.thumbnails)
        displayed_suggestions = None


class LADIS_OT_suggest(TaskOperator):
    """Finds suggestions for the selection, and displays them in the panel."""

    bl_idname = "ladis.suggest"
    bl_label = "Suggest"
    bl_description = "Find library parts that fit the selected chair"

    part: EnumProperty(name="Part", items=SUGGESTED_PART_ITEMS, options={"SKIP_SAVE"})

    def _create_task(self, context: Any) -> Task[None]:
        part_name = "" if self.part == "ANY" else self.part.lower()
        return _display_suggestions(get_selected_uids(context), part_name, get_input_constraints(context))


class LADIS_OT_use_suggestion(TaskOperator):
    """Applies the displayed suggestion at `index`."""

    bl_idname = "ladis.use_suggestion"
    bl_label = "Use Suggestion"
    bl_description = "Apply a suggested part to the chair"

    index: IntProperty(name="Index", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        """Return the report of the suggestion at `properties.index` as the tooltip."""
        items = displayed_suggestions.suggestion_set.suggestions if displayed_suggestions else []
        if properties.index not in range(len(items)):
            return cls.bl_description
        return "\n".join(items[properties.index].report)

    def _create_task(self, context: Any) -> Task[Any]:
        if not displayed_suggestions:
            raise LadisError("There are no suggestions yet. Press Suggest first.")
        return displayed_suggestions.suggestion_set.apply_suggestion(self.index)


class LADIS_OT_complete(TaskOperator):
    """Completes the selection."""

    bl_idname = "ladis.complete"
    bl_label = "Complete"
    bl_description = "Add a chair's missing geometry, by symmetry or otherwise from the part library"

    def _create_task(self, context: Any) -> Task[Any]:
        return lazy_imports.actions.complete_objects(get_selected_uids(context), **get_input_constraints(context))


class LADIS_OT_index_folder(TaskOperator):
    """Indexes the models in `directory`."""

    bl_idname = "ladis.index_folder"
    bl_label = "Add My Chairs"
    bl_description = "Add a directory of OBJ, glTF, PLY or STL chairs to the part library. The files are only read"

    directory: StringProperty(subtype="DIR_PATH", options={"SKIP_SAVE"})

    def _create_task(self, context: Any) -> Task[str]:
        return lazy_imports.suggestions.index_directory(bpy.path.abspath(self.directory))


class LADIS_OT_select_directory(bpy.types.Operator):
    """The file browser of `ladis.index_folder`. It is separate because a browser calls `execute`, which blocks."""

    bl_idname = "ladis.select_directory"
    bl_label = LADIS_OT_index_folder.bl_label
    bl_description = LADIS_OT_index_folder.bl_description
    bl_options = {"INTERNAL"}

    directory: StringProperty(subtype="DIR_PATH")

    def invoke(self, context: Any, event: Any) -> Any:
        """Open the file browser."""
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: Any) -> Any:
        """Start to index `directory` in the background."""
        operators: Any = bpy.ops
        operators.ladis.index_folder("INVOKE_DEFAULT", directory=self.directory)
        return {"FINISHED"}


class LADIS_OT_remove_index(bpy.types.Operator):
    """The button beside each indexed directory."""

    bl_idname = "ladis.remove_index"
    bl_label = "Remove Index"
    bl_description = "Stop suggesting parts from this directory. Its files are not modified"
    bl_options = {"INTERNAL"}

    name: StringProperty()

    def execute(self, context: Any) -> Any:
        """Delete the index file called `name`."""
        for index_path in library_indexes.list_index_files():
            if index_path.name == self.name:
                index_path.unlink()
        return {"FINISHED"}


class LADIS_PT_suggestions(CollapsedPanel):
    """The subpanel of suggestions and completion."""

    bl_label = "Suggestions"

    def draw(self, context: Any) -> None:
        """Draw the buttons, the suggestions if they belong to the selection, and the indexed directories."""
        settings = context.window_manager.ladis
        column = widgets.create_idle_column(self.layout)
        row = column.row(align=True)
        row.prop(settings, "part", text="")
        row.operator("ladis.suggest", icon="VIEWZOOM").part = settings.part
        if displayed_suggestions and _is_any_selected(displayed_suggestions.suggestion_set.object_uids, context):
            _draw_thumbnails(column, displayed_suggestions)
        column.separator()
        column.operator("ladis.complete", icon="MOD_MIRROR")
        column.operator("ladis.select_directory", icon="FILE_FOLDER")
        for index_path in library_indexes.list_index_files():
            directory_name = index_path.stem.rpartition(" ")[0]  # The stem ends in a checksum of the directory's path.
            row = column.row()
            row.label(text=directory_name, icon="ASSET_MANAGER", translate=False)
            row.operator("ladis.remove_index", text="", icon="X", emboss=False).name = index_path.name


def _is_any_selected(object_uids: list[int], context: Any) -> bool:
    objects = related_objects.collect_related_objects(ids.find_objects(get_selected_uids(context)))
    return not set(object_uids).isdisjoint(ids.get_uids(objects))


def _draw_thumbnails(layout: Any, suggestions: DisplayedSuggestions) -> None:
    grid = layout.grid_flow(row_major=True, columns=2, even_columns=True)
    for index, item in enumerate(suggestions.suggestion_set.suggestions):
        cell = grid.column(align=True)
        cell.box().template_icon(suggestions.thumbnails[str(index)].icon_id, scale=THUMBNAIL_SCALE)
        cell.operator("ladis.use_suggestion", text=item.title, translate=False).index = index


def _display_suggestions(selected_uids: list[int], part_name: str, constraints: dict[str, Any]) -> Task[None]:
    global displayed_suggestions
    suggestion_set = yield from lazy_imports.suggestions.find_suggestions(selected_uids, part_name, **constraints)
    clear_suggestions()
    displayed_suggestions = DisplayedSuggestions(suggestion_set, bpy.utils.previews.new())
    for index, item in enumerate(suggestion_set.suggestions):
        displayed_suggestions.thumbnails.load(str(index), str(item.thumbnail), "IMAGE")


CLASSES = [
    LADIS_OT_suggest,
    LADIS_OT_use_suggestion,
    LADIS_OT_complete,
    LADIS_OT_index_folder,
    LADIS_OT_select_directory,
    LADIS_OT_remove_index,
    LADIS_PT_suggestions,
]
