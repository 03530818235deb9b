"""Carry out one edit: turn its call into requests, and give each clause to the solver of its kind.

A prompt's clauses apply in this order: removals of members, changes of whole parts, changes of single members, and a
uniform scale. `assembly` is imported inside the functions that need it, so that a reshaping does not load it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.editing.input_constraints import SelectionOptions, resolve_stated_category
from ladis_core.editing.model_bundle import ModelBundle, ModelRegistry
from ladis_core.editing.options import EditOptions
from ladis_core.editing.requests.edit_request import EditRequest, add_edge_loops
from ladis_core.editing.requests.request_builder import create_requests
from ladis_core.editing.requests.routed_prompt import validate_without_mesh
from ladis_core.editing.requests.verified_suggestions import MAX_VERIFIED_FACE_COUNT, verify_suggestions
from ladis_core.editing.reshape_solver import ReshapeSolver
from ladis_core.editing.reshape_validation import validate_reshaping
from ladis_core.editing.results.combined_edit import combine_edits
from ladis_core.editing.results.edit_call import EditCall
from ladis_core.editing.results.edit_result import Edit, create_reshape_edit
from ladis_core.editing.results.follow_ups import (
    UNDO_SENTENCE,
    create_appended_call,
    create_undo_edit,
    resolve_scene_follow_up,
)
from ladis_core.editing.results.member_edit import create_member_edit
from ladis_core.editing.results.member_relations import bind_member_relations, solve_member_relations
from ladis_core.editing.results.uniform_scale import create_scaled_edit
from ladis_core.editing.scene import Scene
from ladis_core.editing.scene_loader import SceneLoader
from ladis_core.editing.scene_solvers import create_solvers, select_reshaping_clauses
from ladis_core.editing.subdivision import compute_scene_cut_counts
from ladis_core.errors import LadisError
from ladis_core.files import open_mesh

if TYPE_CHECKING:
    from ladis_core.assembly.restructuring.operation_sequence import OperationSequence


def run_call(loader: SceneLoader, call: EditCall) -> Edit:
    """Carry out `call`, whose prompt is not a follow-up, and record it in the result."""
    _validate_call(loader, call)
    try:
        return _run_valid_call(loader, call)
    except LadisError as error:
        if not error.suggestions or len(open_mesh(call.mesh).surface.faces) > MAX_VERIFIED_FACE_COUNT:
            raise
        trial = replace(call, options=replace(call.options, steps=1, result="keep"))
        raise verify_suggestions(error, lambda prompt: _run_valid_call(loader, replace(trial, prompt=prompt))) from None


def continue_edit(loader: SceneLoader, edit: Edit, call: EditCall) -> Edit:
    """Carry out `call` on the result of `edit` or, if its prompt corrects or undoes `edit`, on the source."""
    previous = edit.call
    follow_up = resolve_scene_follow_up(
        loader.registry, edit.category, call.prompt, previous.prompt, previous.options.strength
    )
    if not follow_up:
        return run_call(loader, create_appended_call(call, edit, repeats_request=False))
    call = replace(call, prompt=follow_up.prompt)
    if follow_up.action == "append":
        return run_call(loader, create_appended_call(call, edit, follow_up.repeats_request))
    if follow_up.action == "replace":
        return run_call(loader, call.substitute_for(previous, follow_up.repeats_request))
    if edit.interpretation == [UNDO_SENTENCE]:  # Only the arguments of earlier edits are kept in memory.
        edit = run_call(loader, previous)
    scene = edit.scene
    if scene.document is not previous.mesh:
        selection = previous.selection | {"category": edit.category}
        scene = loader.load_scene(previous.mesh, previous.up, previous.front, selection)
    undo_edit = create_undo_edit(edit, scene, call.options.steps)
    undo_edit.call = previous.parent or replace(previous, prompt="")
    return undo_edit


def count_cuts(loader: SceneLoader, call: EditCall, segments: FloatArray, normals: FloatArray) -> IntArray:
    """Return how often `call` needs each of (k, 2, 3) `segments` cut, whose faces have (k, 3) unit `normals`."""
    _validate_call(loader, call)
    cut_counts = np.zeros(len(segments), int)
    for request in _load_requests(loader, call):
        if request.parsed.member_clauses:
            cut_counts = np.maximum(cut_counts, request.count_cuts(segments, normals))
        if clauses := select_reshaping_clauses(request.scene, request.parsed.part_clauses):
            solvers = create_solvers(request.models, request.scene, clauses, request.options)
            cut_counts = np.maximum(cut_counts, compute_scene_cut_counts(request.scene, solvers, segments, normals))
    return cut_counts


def precompute_searches(models: ModelBundle, scene: Scene, requests: Sequence[tuple[str, float]], steps: int) -> None:
    """Replace the cached searches of `scene` with those of the (prompt, strength) `requests`, run as one batch."""
    for scene_object in scene.objects:
        scene_object.context.cached_trajectories.clear()
    solvers = []
    for prompt, strength in requests:
        with suppress(LadisError):  # The edit itself raises the error again.
            if clauses := select_reshaping_clauses(scene, models.prompt_parser.parse_prompt(prompt)):
                solvers += create_solvers(models, scene, clauses, EditOptions(strength, steps))
    ReshapeSolver.precompute_searches(list(dict.fromkeys(solvers)), steps)


def validate_prompt(registry: ModelRegistry, prompt: str, selection: SelectionOptions) -> None:
    """Raise LadisError if no category that `selection` allows accepts `prompt`."""
    category_name = resolve_stated_category(selection.get("category"), selection.get("any_shape", False))
    validate_without_mesh(registry, prompt, category_name)


def _validate_call(loader: SceneLoader, call: EditCall) -> None:
    """Refuse a prompt that no mesh allows, before the mesh is loaded. A selection may supply the prompt's subject."""
    if call.target_faces is None:
        validate_prompt(loader.registry, call.prompt, call.selection)


def _run_valid_call(loader: SceneLoader, call: EditCall) -> Edit:
    options = call.options
    requests = _load_requests(loader, call)
    scene = requests[0].scene
    if options.result == "decoded" and not scene.is_single_object:
        raise LadisError(
            f"The decoded result replaces the whole mesh, so it needs one {scene.category.noun} and nothing else."
        )
    if call.subdivide or options.result == "decoded":  # A decoded mesh is not limited by the source's edges.
        requests = add_edge_loops(requests)
    may_subdivide = not call.subdivide and options.result == "keep"
    edits = [_run_note(request, may_subdivide) for request in requests]
    edit = combine_edits(edits) if len(edits) > 1 else edits[0]
    options = replace(options, scale=edit.options.scale)
    edit.call = replace(call, mesh=scene.document, prompt="; ".join(edit.interpretation), options=options)
    return edit


def _load_requests(loader: SceneLoader, call: EditCall) -> list[EditRequest]:
    """Parse the prompt of `call`, load its mesh and validate the arguments that depend on either."""
    detected = loader.detect_objects(call.mesh, call.up, call.front, call.selection)
    requests = create_requests(
        detected, call.prompt, call.options, call.locked, call.target_faces, _detect_part_samples
    )
    return list(map(bind_member_relations, requests))


def _run_note(request: EditRequest, may_subdivide: bool) -> Edit:
    """Carry out all of `request`, whose uniform scale applies last."""
    run_pass, note = partial(_run_request, may_subdivide=may_subdivide), request.parsed
    run_request = partial(solve_member_relations, run_request=run_pass)
    edit = create_scaled_edit(request, note.scaling, run_request) if note.scaling else run_request(request)
    edit.interpretation = [request.label + sentence for sentence in request.models.note_parser.format_note(note)]
    return edit


def _run_request(request: EditRequest, may_subdivide: bool) -> Edit:
    """Carry out the member clauses of `request`, if it has any, on top of its other clauses."""
    member_clauses = request.parsed.member_clauses
    if not member_clauses:
        return _edit_parts(request, request.lock_weights, may_subdivide)
    removals = []
    if any(clause.action == "remove" for clause in member_clauses):
        from ladis_core.assembly.restructuring.member_removal import remove_members

        removals = remove_members(request)
    part_edit = None
    if removals or not all(clause.is_hold for clause in request.parsed.part_clauses):
        part_edit = _edit_parts(request, request.compute_lock_weights(), may_subdivide, removals)
    return create_member_edit(request, part_edit, may_subdivide)


def _edit_parts(
    request: EditRequest, lock_weights: FloatArray, may_subdivide: bool, removals: Sequence["OperationSequence"] = ()
) -> Edit:
    """Carry out the clauses about whole parts, after the `removals` of single members from each object."""
    models, clauses, options = request.models, request.parsed.part_clauses, request.options

    def reshape_scene(scene: Scene, lock_weights: FloatArray) -> Edit:
        member_displacements = request.sum_member_displacements() if scene is request.scene else []
        solvers = create_solvers(models, scene, clauses, options, lock_weights, member_displacements)
        for solver in solvers:
            validate_reshaping(solver, may_subdivide)
        return create_reshape_edit(scene, solvers)

    if not removals and not any(clause.is_restructuring for clause in clauses):
        edit = reshape_scene(request.scene, lock_weights)
        if options.repeat_members and options.result == "keep" and not request.parsed.member_clauses:
            from ladis_core.assembly.restructuring.members.repetition import repeat_members

            return repeat_members(models, edit, lock_weights)
        return edit
    from ladis_core.assembly.restructuring.restructuring_edit import RestructuringEdit

    return RestructuringEdit(models, request.scene, clauses, options, removals).create_edit(lock_weights, reshape_scene)


def _detect_part_samples(encoding: Encoding, detector_name: str) -> BoolArray:
    from ladis_core.assembly.restructuring.member_removal import detect_part_samples

    return detect_part_samples(encoding, detector_name)
