"""Part suggestions: library parts that are retrieved for a chair and fitted to it. The entry point is `pipeline.py`.

Unless stated otherwise, geometry is in the chair's canonical frame and lengths are fractions of its longest side.
"""
