"""Deform single members of a mesh, and keep what they join attached. Nothing here depends on the category."""
