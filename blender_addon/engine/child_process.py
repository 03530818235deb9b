"""Child processes that exit when Blender does."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path


def spawn_child(command: Sequence[str | Path], log_path: Path) -> subprocess.Popen[bytes]:
    """Start `command` in the directory of `log_path`, with its output redirected to that file.

    Its standard input is a pipe, which closes even if Blender crashes. The engine and the installer exit then.
    """
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONHOME"}
    with log_path.open("wb") as log_file:
        return subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=log_file,
            stderr=log_file,
            cwd=log_path.parent,
            env=variables | {"PYTHONUTF8": "1"},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def read_log_file(log_path: Path) -> str:
    """Return the output that a child has written to `log_path`, or "" if the file does not exist."""
    return log_path.read_text(encoding="utf-8", errors="replace") if log_path.exists() else ""
