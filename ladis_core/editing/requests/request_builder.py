"""Turn a prompt and a detected scene into one request for each category that the prompt is about."""

from dataclasses import replace

from ladis_core.array_types import BoolArray, FloatArray
from ladis_core.categories.registry import DEFAULT_CATEGORY
from ladis_core.editing.clause_resolution import resolve_note
from ladis_core.editing.detected_scene import DetectedScene
from ladis_core.editing.members.face_selection import (
    find_selected_slots,
    validate_selected_surface,
    validate_target_faces,
)
from ladis_core.editing.members.member_selection import PartDetector
from ladis_core.editing.options import EditOptions
from ladis_core.editing.requests.edit_request import EditRequest
from ladis_core.editing.requests.routed_prompt import RoutedPrompt
from ladis_core.editing.scale_resolution import create_unit_scale, resolve_scale
from ladis_core.editing.scene import Scene, SceneObject
from ladis_core.editing.targets.paired_limits import split_paired_limits
from ladis_core.errors import LadisError
from ladis_core.geometry.units import Scale
from ladis_core.language.notes.clauses import Constraint, Note
from ladis_core.language.parts.clause_validation import Clause
from ladis_core.language.parts.prompt_parser import WIDTH_WORD
from ladis_core.language.rules.grammar import load_grammar


def create_requests(
    detected: DetectedScene,
    prompt: str,
    options: EditOptions,
    locked: FloatArray | None,
    target_faces: BoolArray | None,
    detect_part: PartDetector,
) -> list[EditRequest]:
    """Route, parse and encode. The requests share their document, scale and lock weights, and no object.

    Raises:
        LadisError: If an argument is invalid, or `prompt` is about something that `detected` does not have.
    """
    registry, surface = detected.registry, detected.document.surface
    if target_faces is not None:
        target_faces = validate_target_faces(target_faces, len(surface.faces))
    routed = RoutedPrompt(detected, prompt, target_faces)
    # Only a selection makes parsing depend on the encoding, which is the slower step.
    parsed_prompts = {name: routed.parse_text(name) for name in routed.texts if target_faces is None}
    scenes = detected.encode_scenes(list(routed.texts), target_faces)
    if target_faces is not None:
        validate_selected_surface(scenes, target_faces)
    lock_weights = options.validate_lock_weights(locked, len(surface.vertices))
    requests = []
    for name, scene in zip(routed.texts, scenes, strict=True):
        if target_faces is not None and any(target_faces[item.face_indices].any() for item in scene.objects):
            parsed, selection = routed.parse_text(name, find_selected_slots(scene, target_faces)), target_faces
        else:
            parsed, selection = parsed_prompts.get(name) or routed.parse_text(name), None
        models, label = registry.load_bundle(name), routed.format_label(name)
        parsed = resolve_note(parsed, scene, models.prompt_parser)
        if any(clause.is_limit for clause in parsed.part_clauses):
            dimensions = [scene_object.context.dimensions for scene_object in scene.objects]
            parsed = replace(
                parsed, part_clauses=split_paired_limits(parsed.part_clauses, dimensions, models.prompt_parser)
            )
        requests.append(EditRequest(models, scene, parsed, options, lock_weights, selection, detect_part, label))
    if options.scale.metres_per_unit is None:  # An edit of an edit inherits a known scale.
        options = replace(options, scale=resolve_common_scale(detected, scenes, options))
    return [
        replace(
            request,
            parsed=_resolve_stated_width(request, options.scale),
            options=replace(options, strength=options.strength * request.parsed.strength),
        ).restrict_to_unlocked_sides()
        for request in requests
    ]


def resolve_common_scale(detected: DetectedScene, scenes: list[Scene], options: EditOptions) -> Scale:
    """Return the scale of the document. `options.true_size` may describe another category than those of `scenes`."""
    if options.true_size:
        router = replace(detected.create_router(), plausible=(), defaults=[scenes[0].category.name])
        if scenes[0].category.name in router.present:
            true_size = detected.registry.prompt_parser.translate_prompt(options.true_size)
            name, true_size = next(iter(router.split_prompt(true_size).items()))
            scenes = [scene for scene in scenes if scene.category.name == name] or detected.encode_scenes([name])
            options = replace(options, true_size=true_size)
    scales = (
        resolve_scale(scene, options, detected.registry.load_bundle(scene.category.name).prompt_parser)
        for scene in sorted(scenes, key=lambda scene: scene.category is not DEFAULT_CATEGORY)
    )
    return next((scale for scale in scales if scale.metres_per_unit is not None), Scale())


def _resolve_stated_width(request: EditRequest, scale: Scale) -> Note:
    """Return the note of `request`, where a width without a noun is the short side if its figure is nearer to that.

    Raises:
        LadisError: If the figure is nearer to the short side of only some objects.
    """
    grammar = load_grammar(request.scene.category)

    def is_nearer_short_side(scene_object: SceneObject, clause: Clause, meters: float) -> bool:
        dimensions = scene_object.context.dimensions
        short_side, long_side = (dimensions[name] for name in grammar.width_sides)
        is_round = dimensions.definitions[clause.attribute].superseded_by in dimensions
        return not is_round and create_unit_scale(scene_object, scale).from_meters(meters) ** 2 < short_side * long_side

    def resolve_clause(clause: Clause) -> Clause:
        quantity = clause.quantity
        is_width = clause.attribute in grammar.width_sides[1:] and WIDTH_WORD.search(clause.text)
        is_settled = isinstance(clause, Constraint) or grammar.object_pattern.search(clause.text)
        if not is_width or is_settled or not quantity or quantity.relation == "by" or quantity.unit != "metres":
            return clause
        choices = {is_nearer_short_side(item, clause, quantity.value) for item in request.scene.objects}
        if len(choices) > 1:
            raise LadisError(f'"{clause.text}" could be either side of this {grammar.noun}. Say "long" or "deep".')
        parser = request.models.prompt_parser
        return parser.replace_attribute(clause, grammar.width_sides[0]) if choices.pop() else clause

    return replace(request.parsed, part_clauses=list(map(resolve_clause, request.parsed.part_clauses)))
