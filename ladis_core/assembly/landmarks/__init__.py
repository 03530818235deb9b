"""Measurements of an object to which parts are fitted: its landmarks, its optional parts and the style of its legs."""
