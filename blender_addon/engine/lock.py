"""A reader-writer lock that prevents one Blender process from modifying the engine while another is using it.

SQLite is the only portable reader-writer lock in the standard library. The operating system releases it when its
process exits. Each function returns the connection that holds the lock, and closing the connection releases it.
"""

import sqlite3

from ..errors import LadisError
from ..preferences import get_user_directory


def acquire_shared_lock() -> sqlite3.Connection:
    """Acquire a shared lock without blocking, or raise `LadisError` if another process holds the exclusive lock."""
    return _acquire_lock(
        "BEGIN; SELECT * FROM sqlite_master", "Another Blender process is setting up the engine. Try again later."
    )


def acquire_exclusive_lock() -> sqlite3.Connection:
    """Acquire the exclusive lock without blocking, or raise `LadisError` if another process holds any lock."""
    return _acquire_lock("BEGIN EXCLUSIVE", "Another Blender process is using the engine. Close it and try again.")


def _acquire_lock(sql_script: str, conflict_message: str) -> sqlite3.Connection:
    lock_path = get_user_directory(create=True) / "engine.lock"
    connection = sqlite3.connect(lock_path, timeout=0, isolation_level=None)
    try:
        connection.executescript(sql_script)
    except sqlite3.OperationalError as error:
        connection.close()
        raise LadisError(f"Cannot lock {lock_path}. {conflict_message}") from error
    return connection
