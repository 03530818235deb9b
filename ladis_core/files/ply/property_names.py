"""The conventional names of PLY properties."""

POSITION_PROPERTIES = ("x", "y", "z")
NORMAL_PROPERTIES = ("nx", "ny", "nz")
COLOR_PROPERTIES = ("red", "green", "blue")
UV_PROPERTIES = [("s", "t"), ("u", "v"), ("texture_u", "texture_v")]
CORNER_UV_PROPERTY = "texcoord"
FACE_INDEX_PROPERTIES = ("vertex_indices", "vertex_index")
EDGE_PROPERTIES = ("vertex1", "vertex2")
KNOWN_PROPERTIES = {
    *POSITION_PROPERTIES,
    *NORMAL_PROPERTIES,
    *COLOR_PROPERTIES,
    "alpha",
    *(name for names in UV_PROPERTIES for name in names),
    *FACE_INDEX_PROPERTIES,
    CORNER_UV_PROPERTY,
    "texnumber",
}
