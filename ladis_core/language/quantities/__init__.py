"""Numerals, units and the amount, target or bound of a clause."""
