"""The `--scale` option, which multiplies the data set sizes and the step counts of a run."""

from ladis_core.errors import LadisError

MAX_SCALE = 100


def validate_scale(scale: float) -> None:
    """Raise LadisError unless 0 < `scale` <= MAX_SCALE."""
    if not 0 < scale <= MAX_SCALE:
        raise LadisError(f"The scale must be above 0 and at most {MAX_SCALE}, not {scale}.")


def scale_count(count: int, scale: float, min_count: int = 1) -> int:
    """Return `count` times `scale`, rounded, and at least `min_count`."""
    return max(min_count, round(count * scale))
