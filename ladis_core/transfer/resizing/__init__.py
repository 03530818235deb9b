"""Resize a mesh while preserving its structure: planes, axis-aligned faces, thicknesses, details and contacts."""
