"""Submeshes, part removal, hole filling and attribute transfer."""
