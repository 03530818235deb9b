"""The operators and controls that manage the engine, in the sidebar and in the preferences."""

from typing import Any

import bpy

from .. import lazy_imports
from ..engine import environment
from ..engine.environment import EngineState
from ..preferences import get_preferences
from ..tasks import Task
from . import widgets
from .task_operator import TaskOperator


class LADIS_OT_set_up(TaskOperator):
    """Installs or updates the engine."""

    bl_idname = "ladis.set_up"
    bl_label = "Set Up Engine"
    bl_description = "Install the engine in the extension's user directory. Blender's Python is not modified"

    def _create_task(self, context: Any) -> Task[str]:
        return lazy_imports.setup.install_engine()


class LADIS_OT_remove_engine(TaskOperator):
    """Deletes the engine's environment."""

    bl_idname = "ladis.remove_engine"
    bl_label = "Remove Engine"
    bl_description = "Delete the engine's environment. Edited objects are not affected"

    def _create_task(self, context: Any) -> Task[str]:
        return lazy_imports.setup.remove_engine()


class LADIS_OT_doctor(TaskOperator):
    """Prints the diagnostic report, and copies it to the clipboard."""

    bl_idname = "ladis.doctor"
    bl_label = "Copy Bug Report"
    bl_description = "Check the engine, and copy a diagnostic report to the clipboard"

    def _create_task(self, context: Any) -> Task[str]:
        report = yield from lazy_imports.setup.create_diagnostic_report()
        print(report)
        bpy.context.window_manager.clipboard = report
        return "The report is on the clipboard."


def draw_setup(layout: Any) -> None:
    """Draw the download size and the Set Up Engine button in `layout`."""
    column = widgets.create_idle_column(layout)
    download_size = environment.describe_download_size()
    widgets.draw_paragraph(column, f"LADIS needs its engine. Setting it up downloads {download_size}.")
    if not (bpy.app.online_access or get_preferences().wheel_directory):
        widgets.draw_paragraph(column, "Blender's online access is off.", "INTERNET_OFFLINE")
        column.prop(bpy.context.preferences.system, "use_online_access", text="Allow Online Access")
    widgets.create_primary_row(column).operator("ladis.set_up", icon="IMPORT")


def draw_engine_controls(layout: Any) -> None:
    """Draw the engine's installation state, and the buttons that apply to it, in `layout`."""
    state = environment.get_engine_state()
    if custom_python := environment.get_custom_python():
        layout.label(text=f"Using the engine in {custom_python}", icon="CHECKMARK")
    elif state is EngineState.MISSING:
        draw_setup(layout)
    elif state is EngineState.OUTDATED:
        layout.label(text="The engine will be updated from this zip on the next edit", icon="FILE_REFRESH")
    else:
        layout.label(text="The engine is ready", icon="CHECKMARK")
    row = widgets.create_idle_column(layout).row()
    row.operator("ladis.doctor", icon="COPYDOWN")
    if environment.get_engine_directory().exists():
        row.operator("ladis.remove_engine", icon="TRASH")
    widgets.draw_status(layout)


CLASSES = [LADIS_OT_set_up, LADIS_OT_remove_engine, LADIS_OT_doctor]
