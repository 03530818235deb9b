"""These tests install the built zip in the `bpy` module, which runs Blender inside the pytest process.

To test another Blender version, run pytest with a Python that has that `bpy`, and set LADIS_PYTHON to the engine's.
"""

import atexit
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# Blender reads the variable when bpy is imported. The name tests paths with spaces, quotes and non-ASCII characters.
_TEMPORARY_DIRECTORY = Path(tempfile.mkdtemp(prefix="ladis-tests-"))
_USER_DIRECTORY = _TEMPORARY_DIRECTORY / "Zoë's 椅子 directory"
_USER_DIRECTORY.mkdir()
os.environ["BLENDER_USER_RESOURCES"] = str(_USER_DIRECTORY)

import bpy  # noqa: E402
from scene_helpers import ENGINE_PYTHON, PACKAGE, REPOSITORY_ROOT, reset_scene  # noqa: E402

_exit_status = 1


def pytest_sessionfinish(exitstatus):
    global _exit_status
    _exit_status = int(exitstatus)


@atexit.register
def _exit_without_teardown():
    """Skip Blender's teardown, which can hang in a process that has also imported torch."""
    shutil.rmtree(_TEMPORARY_DIRECTORY, ignore_errors=True)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(_exit_status)


@pytest.fixture(scope="session")
def built_zip():
    # Without build isolation, pip uses the installed build backend and needs no network. pip inverts this variable.
    environment = os.environ | {"PIP_NO_BUILD_ISOLATION": "0"}
    command = [ENGINE_PYTHON, REPOSITORY_ROOT / "build_addon.py", "-o", _TEMPORARY_DIRECTORY]
    subprocess.run(command, env=environment, check=True)
    return next(_TEMPORARY_DIRECTORY.glob("ladis-*.zip"))


@pytest.fixture(scope="session")
def installed_extension(built_zip):
    bpy.ops.extensions.package_install_files(filepath=str(built_zip), repo="user_default", enable_on_install=True)
    yield
    bpy.ops.preferences.addon_disable(module=PACKAGE)


@pytest.fixture(autouse=True)
def addon(installed_extension, monkeypatch):
    """The installed package, with an empty scene and the default preferences. Tests share one engine process."""
    monkeypatch.setenv("LADIS_PYTHON", ENGINE_PYTHON)
    reset_scene()
    yield sys.modules[PACKAGE]
    sys.modules[PACKAGE].ui.task_runner.cancel_task()
    preferences = bpy.context.preferences.addons[PACKAGE].preferences
    for name in type(preferences).__annotations__:
        preferences.property_unset(name)
    bpy.context.preferences.edit.undo_steps = 32
    bpy.context.preferences.edit.use_global_undo = True


@pytest.fixture
def api(addon):
    return importlib.import_module(f"{PACKAGE}.api")


@pytest.fixture
def preferences(addon):
    return bpy.context.preferences.addons[PACKAGE].preferences
