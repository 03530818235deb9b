"""Input size limits, which are checked before memory is allocated."""

from ladis_core.errors import LadisError

SIZE_LIMITS = {
    "bytes": 2_000_000_000,
    "vertices": 20_000_000,
    "faces": 40_000_000,
    "objects": 100_000,
    "numbers": 500_000_000,
    "bytes of table": 50_000_000,
}


def check_limit(count: int, unit: str) -> None:
    """Raise a LadisError if `count` exceeds `SIZE_LIMITS[unit]`."""
    if count > SIZE_LIMITS[unit]:
        raise LadisError(f"it has {count:,} {unit}, and the limit is {SIZE_LIMITS[unit]:,}")
