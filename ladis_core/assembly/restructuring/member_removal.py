"""Remove single members, and find the optional parts that have no slot of their own."""

from dataclasses import replace

import numpy as np

from ladis_core.array_types import BoolArray
from ladis_core.assembly.landmarks import part_masks
from ladis_core.assembly.landmarks.object_landmarks import ChairLandmarks, UnsupportedChangeError
from ladis_core.assembly.mesh_operations.graft_validation import find_graft_defect
from ladis_core.assembly.mesh_operations.part_removal import remove_faces
from ladis_core.assembly.restructuring.operation_ranking import create_linear_operation
from ladis_core.assembly.restructuring.operation_sequence import OperationSequence
from ladis_core.assembly.restructuring.removal_operations import MAX_UNSUPPORTED_FRACTION, remove_arms
from ladis_core.autoencoder.encoder import Encoding, encode_mesh
from ladis_core.editing.members.member_selection import describe_member
from ladis_core.editing.requests.edit_request import EditRequest, Target
from ladis_core.editing.shape_context import ShapeContext
from ladis_core.errors import LadisError
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.pose import CANONICAL_AXES, Pose

_DETECTORS = {
    "headrest": part_masks.compute_headrest_mask,
    "footrest": part_masks.compute_footrest_mask,
    "wheels": part_masks.compute_wheels_mask,
}


def detect_part_samples(encoding: Encoding, detector_name: str) -> BoolArray:
    """Return the (sample_count,) mask of an optional part. `detector_name` is a `MemberNoun.detector`."""
    return _DETECTORS[detector_name](ChairLandmarks(encoding))


def remove_members(request: EditRequest) -> list[OperationSequence]:
    """Return the changes of structure of each object of `request.scene`."""
    return [
        MemberRemoval(request, scene_object.context, [target for target in targets if target[0].action == "remove"])
        for scene_object, targets in zip(request.scene.objects, request.targets, strict=True)
    ]


class MemberRemoval(OperationSequence):
    """The removal of some members of one chair, followed by the prompt's other changes of structure."""

    def __init__(self, request: EditRequest, context: ShapeContext, targets: list[Target]) -> None:
        encoding, models = context.encoding, request.models
        self.graft, self.report = Graft.from_unchanged_mesh(encoding.vertices, encoding.faces), []
        self._vertex_count = len(encoding.vertices)
        self.ranked_operations = [create_linear_operation("", -1, request.options.steps)]
        face_mask = np.zeros(len(encoding.faces), bool)
        for clause, members in targets:
            selector = clause.selector
            if selector.noun and selector.noun.joins_by_side and selector.side:
                self._include_removal(_remove_arm(encoding, clause.text, selector.side))
                self.report.append(f"{selector.format_phrase()} removed")
            else:
                face_mask[np.concatenate(members)] = True
                names = ", ".join(describe_member(context, faces) for faces in members)
                self.report.append(f"{selector.format_phrase()} ({names}) removed")
        if face_mask.any():
            if face_mask[encoding.samples.face_indices].mean() > 0.9:
                raise LadisError(f'"{targets[-1][0].text}" would leave nothing.')
            removal = remove_faces(encoding, face_mask)
            if removal.unsupported_mask.mean() > MAX_UNSUPPORTED_FRACTION:
                raise LadisError(f'"{targets[-1][0].text}" would leave the parts that it holds hanging in the air.')
            if removal.is_jagged:
                raise LadisError(f'"{targets[-1][0].text}" would leave a jagged edge in one continuous surface.')
            self._include_removal(removal.graft)
        if defect := find_graft_defect(encoding.vertices, encoding.faces, self.graft):
            raise LadisError(f'"{targets[-1][0].text}" {defect}.')

        if clauses := [clause for clause in request.parsed.part_clauses if clause.is_restructuring]:
            faces = self.graft.get_result_faces(encoding.faces)
            remainder = encode_mesh(
                models.segmenter, self.graft.vertices, faces, CANONICAL_AXES, np.full(len(faces), -1)
            )
            world_pose = replace(remainder.pose, size=remainder.pose.size * encoding.pose.size)
            rest = OperationSequence(models, replace(remainder, pose=world_pose), clauses, request.options)
            self.graft = self.graft.compose_with(
                rest.graft.to_world_frame(remainder.pose, remainder.vertices, self.graft.vertices)
            )
            self.report, self.ranked_operations = (
                self.report + rest.report,
                self.ranked_operations + rest.ranked_operations,
            )

    def _include_removal(self, graft: Graft) -> None:
        """Add a removal that is stated for the source mesh."""
        merged = self.graft.merge_graft(graft, np.arange(self._vertex_count), np.arange(len(graft.kept)))
        self.graft = replace(merged, kept=self.graft.kept & graft.kept)


def _remove_arm(encoding: Encoding, text: str, side: str) -> Graft:
    landmarks = ChairLandmarks(replace(encoding, pose=Pose(CANONICAL_AXES, np.zeros(3), 1.0)))
    left_sign = encoding.category.member_vocabulary.left_sign
    try:
        graft = remove_arms(landmarks, left_sign if side == "left" else -left_sign)
    except UnsupportedChangeError as cause:
        raise LadisError(f'"{text}" {cause}.') from None
    return graft.to_world_frame(landmarks.encoding.pose, landmarks.encoding.vertices, encoding.vertices)
