"""Access to the add-on's preferences and user directory. `ui.preferences_panel` declares the preferences."""

from pathlib import Path
from typing import Any

import bpy

ADDON_PACKAGE = __package__
_CURRENT_NAME_BY_FORMAT_1_NAME = {"patience": "timeout_seconds", "wheel_folder": "wheel_directory"}


def get_preferences() -> Any:
    """Return the add-on's `Preferences` instance."""
    return bpy.context.preferences.addons[ADDON_PACKAGE].preferences


def get_user_directory(create: bool = False) -> Path:
    """Return the extension's user directory, which survives updates. `create` creates it if it does not exist."""
    return Path(bpy.utils.extension_path_user(ADDON_PACKAGE, create=create))


def migrate_preferences() -> None:
    """Move the values that release 0.1.0 stored to their current names. A value is moved only once."""
    if ADDON_PACKAGE not in bpy.context.preferences.addons:  # `addon_utils.enable` creates no entry by default.
        return
    preferences = get_preferences()
    for format_1_name, current_name in _CURRENT_NAME_BY_FORMAT_1_NAME.items():
        if preferences.is_property_set(format_1_name):
            setattr(preferences, current_name, getattr(preferences, format_1_name))
            preferences.property_unset(format_1_name)
