"""Installed away from the checkout, `ladis edit` works with no network and no training."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import trimesh

CHECKOUT_DIRECTORY = Path(__file__).parents[1]
SOURCE_DIRECTORIES = (str(CHECKOUT_DIRECTORY / "ladis_core"), str(CHECKOUT_DIRECTORY / "weights"))
PIP_COMMAND = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE_FLAGS = ["--no-deps", "--no-index", "--no-build-isolation"]

# Runs inside the installed command, and fails it on any use of the network, the checkout or the training code.
AUDIT_HOOK = f"""
import os, sys

def check_event(event, arguments):
    uses_network = event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname")
    imports_training = event == "import" and arguments[0].startswith(("ladis_core.training", "ladis_core.evaluation"))
    reads_checkout = event == "open" and str(arguments[0]).startswith({SOURCE_DIRECTORIES!r})
    if uses_network or imports_training or reads_checkout:
        print("forbidden:", event, arguments[:2], file=sys.stderr, flush=True)
        os._exit(99)

sys.addaudithook(check_event)
"""


def run_command(*command, **options):
    process = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def build_wheel(directory):
    run_command(*PIP_COMMAND, "wheel", *OFFLINE_FLAGS, "--wheel-dir", directory, CHECKOUT_DIRECTORY)
    return next(directory.glob("ladis-*.whl"))


def get_git_url(directory):
    if not (CHECKOUT_DIRECTORY / ".git").exists():
        pytest.skip("this copy of the project is not a git repository")
    return (
        f"git+{CHECKOUT_DIRECTORY.as_uri()}@{run_command('git', 'rev-parse', 'HEAD', cwd=CHECKOUT_DIRECTORY).strip()}"
    )


@pytest.mark.parametrize("get_package", [build_wheel, get_git_url])
def test_installed_engine_edits_offline(tmp_path, get_package):
    environment_directory = tmp_path / "environment"
    run_command(sys.executable, "-m", "venv", "--without-pip", environment_directory)
    site_directory = Path(sysconfig.get_path("purelib", vars={"base": environment_directory}))
    # This adds the dependencies to sys.path, without processing their .pth file that points at the checkout.
    (site_directory / "dependencies.pth").write_text(sysconfig.get_path("purelib") + "\n")
    run_command(
        environment_directory / "bin/python",
        *PIP_COMMAND[1:],
        "install",
        *OFFLINE_FLAGS,
        "--ignore-installed",
        get_package(tmp_path),
        cwd=tmp_path,
    )
    (site_directory / "audit_hook.py").write_text(AUDIT_HOOK)
    (site_directory / "audit_hook.pth").write_text("import audit_hook\n")

    shutil.copy(CHECKOUT_DIRECTORY / "examples/chair.glb", tmp_path)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run_command(
        environment_directory / "bin/ladis",
        "edit",
        "chair.glb",
        "thinner legs",
        "-o",
        "out.glb",
        cwd=tmp_path,
        env=variables,
    )

    before, after = (trimesh.load_mesh(tmp_path / name, process=False) for name in ("chair.glb", "out.glb"))
    assert np.array_equal(after.faces, before.faces)
    assert 0.5 * before.area < after.area < 0.995 * before.area
