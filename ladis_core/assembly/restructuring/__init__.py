"""Adds, removes and replaces the parts of a chair as a prompt requests.

`structure_features` describes the chair, `operation_ranking` selects an operation for each clause, and the function in
`operation_registry` builds it as a `Graft`. `restructuring_edit` creates the steps, and applies any reshaping.
Geometry is in the canonical frame: Z is up, the sitter faces -Y, and the longest side is 1.
"""
