"""Checks that refuse a clause whose label does not account for all of it."""
