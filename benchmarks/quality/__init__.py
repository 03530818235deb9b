"""Geometric checks of edits on real chairs. The measurements share no code with the engine.

The checks build on the referee, an external test suite that provides the modules `gauge`, `verdict`, `damage` and
`stillness`. They use its canonical frame: Z is up, the sitter faces -Y, and the chair's longest side is 1. Lengths are
in that frame unless a unit is given. A referee `Pins` object is a set of surface points that are bound to faces by
barycentric coordinates, so that they follow an edit.
"""
