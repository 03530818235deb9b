"""Chairs, stools, benches and sofas. In the canonical frame Z is up and the sitter faces -Y."""

from pathlib import Path

from ladis_core.categories.chair.dimensions import DIMENSIONS
from ladis_core.categories.chair.structure_features import STRUCTURE_FEATURES
from ladis_core.categories.schema import Category

CHAIR = Category.from_toml(Path(__file__).with_name("category.toml"), DIMENSIONS, STRUCTURE_FEATURES)
