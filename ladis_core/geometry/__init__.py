"""Geometry processing on numpy arrays, independent of any category."""
