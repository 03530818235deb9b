"""The stages of an edit: export the target's meshes, request a result from the engine, and write it to the scene.

Terms: the *base* mesh is an object's mesh datablock, and the *evaluated* mesh is the result of its shape keys and
modifiers. *Target space* is defined in `scene.frame`. `displacements` without a qualifier are the engine's (n, 3)
result in target space, with one row for each exported vertex and probe.
"""
