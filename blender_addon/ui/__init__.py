"""Operators and panels. They contain no editing logic: each operator runs a task of a lower layer."""
