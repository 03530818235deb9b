"""Language-driven shape editing. `Editor` is the entry point."""

from typing import TYPE_CHECKING

from ladis_core.errors import LadisError

if TYPE_CHECKING:
    from ladis_core.editor import Editor

__all__ = ["Editor", "LadisError"]


def __getattr__(name: str) -> type:
    # `Editor` is imported on first access, so that `ladis --help` does not spend seconds on importing torch.
    if name == "Editor":
        from ladis_core.editor import Editor

        return Editor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
