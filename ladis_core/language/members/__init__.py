"""Clauses about single members, which are chosen by name, side, order or selection."""
