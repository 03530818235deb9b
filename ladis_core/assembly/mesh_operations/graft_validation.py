"""Finds the defects of a graft from its geometry alone. Lengths are relative to the object's longest side.

The result consists of the *members*, which are the generated closed solids, and the *body*, which is the rest.
"""

from functools import cached_property

import numpy as np

from ladis_core.array_types import BoolArray, FloatArray, IntArray
from ladis_core.assembly.mesh_operations.contacts import find_edge_intersections, select_enclosed_points
from ladis_core.assembly.mesh_operations.member_ends import MemberEnd, compute_outward_area_vectors, find_member_ends
from ladis_core.assembly.mesh_operations.mesh_cut import MeshCut
from ladis_core.assembly.mesh_operations.submesh import select_near_faces, select_new_faces
from ladis_core.assembly.mesh_operations.support_graph import SupportGraph
from ladis_core.assembly.mesh_operations.welded_mesh import sample_triangles
from ladis_core.geometry.connectivity import compute_boundary_mask, label_connected_components, label_face_components
from ladis_core.geometry.graft import Graft
from ladis_core.geometry.primitives import SolidMesh
from ladis_core.geometry.ray_casting import MAX_RAY_DISTANCE, RAY_OFFSET, RayCaster
from ladis_core.geometry.triangles import compute_area_vectors, compute_norms
from ladis_core.geometry.vectors import compute_dot_products, normalize_vectors

MAX_OPENING_AREA = 0.002  # about 20 cm² on a chair
_MAX_END_EXPOSURE = 0.5  # of the area of an end that is joined to the body
_MAX_FREE_FRACTION = 0.45  # of a member's length, from an end to the nearest contact
_VIEW_RAY_COUNT = 3000
_AMBIENT_RAY_COUNT = 12
_JOINT_TOLERANCE = 0.02
_FLOOR_TOLERANCE = 0.01
_DOWNWARD_COSINE = 0.7
_FLOATING_PIECES = "would leave pieces that are attached to nothing"
_PROTRUSION = "would add a member that protrudes from its joint"


def find_graft_defect(vertices: FloatArray, faces: IntArray, graft: Graft) -> str | None:
    """Return the first defect of `graft` to the mesh of `vertices` and `faces`, as `GraftValidator.find_defect`."""
    labels = label_face_components(graft.faces)
    is_in_body = (graft.faces < len(vertices)).any(axis=1) | compute_boundary_mask(graft.faces).any(axis=1)
    is_member = np.isin(labels, np.setdiff1d(labels[~graft.is_copy], labels[is_in_body]))
    validator = GraftValidator(vertices, faces, select_new_faces(graft, ~is_member))
    return validator.find_defect((graft.vertices, graft.faces[is_member]) if is_member.any() else None)


class GraftValidator:
    """Validates any number of alternative members on one body.

    Args:
        vertices: (n, 3) positions of the source, with the floor at z = 0.
        faces: (m, 3) its faces.
        body: The graft that turns it into the body.
    """

    def __init__(self, vertices: FloatArray, faces: IntArray, body: Graft) -> None:
        self._source = vertices, faces
        self._body = body
        self._faces = body.get_result_faces(faces)

    @cached_property
    def ray_caster(self) -> RayCaster:
        """The ray caster of the body."""
        return RayCaster.from_mesh(self._body.vertices, self._faces)

    def find_defect(self, members: SolidMesh | None = None, max_exposure: float = _MAX_END_EXPOSURE) -> str | None:
        """Return what is wrong with the body and `members`, as a predicate whose subject is the request, or None."""
        member_caster = RayCaster.from_mesh(*members) if members else None
        if self.measure_opening(member_caster) > MAX_OPENING_AREA:
            return "would expose the inside of the body, which has no faces under that part"
        if not members or not member_caster:
            return _FLOATING_PIECES if self._detached_groups.any() else None
        ends = find_member_ends(*members)
        # Few members are pierced by the body without having an edge in it, so its many edges are only a fallback.
        defect = self._find_joint_defect(members, member_caster, ends, max_exposure, uses_body_edges=False)
        if defect in (None, _PROTRUSION):
            return defect
        return self._find_joint_defect(members, member_caster, ends, max_exposure, uses_body_edges=True)

    def measure_opening(self, member_caster: RayCaster | None = None) -> float:
        """Estimate the area through which the inside of the body is visible past the members of `member_caster`."""
        points, directions, area_per_ray = self._interior_rays
        if member_caster and len(points):
            points = points[member_caster.compute_visibility_mask(points, directions)]
        return len(points) * area_per_ray

    def _find_joint_defect(
        self,
        members: SolidMesh,
        member_caster: RayCaster,
        ends: list[MemberEnd],
        max_exposure: float,
        uses_body_edges: bool,
    ) -> str | None:
        first, second, points = self._find_contacts(members, member_caster, uses_body_edges)
        body_node_count = self._detached_groups.max() + 1
        member_count = label_face_components(members[1]).max() + 1
        labels = label_connected_components(first, second, body_node_count + member_count)
        if (labels[self._detached_groups] != labels[0]).any():
            return _FLOATING_PIECES
        if (labels[body_node_count:] != labels[0]).any():
            return "would add a member that is attached to nothing"
        for end in (end for end in ends if end.points[:, 2].min() > _FLOOR_TOLERANCE):
            node = body_node_count + end.member_index
            distances = np.where((first == node) | (second == node), compute_norms(points - end.center), np.inf)
            is_joint = distances < end.width + _JOINT_TOLERANCE
            is_lower_end = end.direction[2] < -_DOWNWARD_COSINE
            is_free = not is_joint.any() and (is_lower_end or distances.min() > _MAX_FREE_FRACTION * end.length)
            casters = self.ray_caster, member_caster
            if is_free and not any(select_enclosed_points(caster, end.center[None])[0] for caster in casters):
                return "would add a member with an end that is attached to nothing"
            is_on_body = second < body_node_count
            is_alongside = (is_on_body & (abs(distances / end.length - 0.5) < 0.1)).any()  # as a skid is
            if (is_joint & is_on_body).any() and not is_alongside:
                directions = np.broadcast_to(end.direction, end.points.shape)
                is_exposed = self.ray_caster.compute_visibility_mask(end.points, directions)
                is_exposed &= member_caster.compute_visibility_mask(end.points, directions)
                if np.average(is_exposed, weights=end.weights) > max_exposure:
                    return _PROTRUSION
        return None

    def _find_contacts(
        self, members: SolidMesh, member_caster: RayCaster, uses_body_edges: bool
    ) -> tuple[IntArray, IntArray, FloatArray]:
        """Return the (k,) node of a member, the (k,) node that it touches, and the (k, 3) point of each contact.

        The nodes are the labels of `_detached_groups`, followed by the members.
        """
        vertices, faces = members
        labels, groups = label_face_components(faces), self._detached_groups
        nodes, normals = groups.max() + 1 + labels, normalize_vectors(compute_outward_area_vectors(*members, labels))
        triangles = vertices[faces] + RAY_OFFSET * normals[:, None]
        contacts = []
        for ray_caster, other_nodes in ((self.ray_caster, groups), (member_caster, nodes)):
            face_indices, hit_faces, points = find_edge_intersections(triangles, ray_caster)
            contacts.append((nodes[face_indices], other_nodes[hit_faces], points))
        if uses_body_edges:
            is_near = select_near_faces(self._body.vertices, self._faces, vertices[faces.ravel()], _JOINT_TOLERANCE)
            body_triangles = self._body.vertices[self._faces[is_near]]
            face_indices, hit_faces, points = find_edge_intersections(body_triangles, member_caster)
            contacts.append((nodes[hit_faces], groups[is_near][face_indices], points))
            # A member may also end inside a hollow body without touching it.
            is_enclosed = select_enclosed_points(self.ray_caster, triangles[:, 0])
            contacts.append((nodes[is_enclosed], 0 * nodes[is_enclosed], triangles[is_enclosed, 0]))
        first, second, points = map(np.concatenate, zip(*contacts, strict=True))
        return first[first != second], second[first != second], points[first != second]

    @cached_property
    def _detached_groups(self) -> IntArray:
        """A label for each face of the body, which is 0 unless its group of pieces has lost or lacks support."""
        body, face_count = self._body, len(self._faces)
        if body.kept.all() and not len(body.faces):
            return np.zeros(face_count, int)
        faces = np.concatenate([self._faces, self._source[1][~body.kept]])
        cut = MeshCut.from_mesh(body.vertices, faces).remove_faces(np.arange(len(faces)) >= face_count)
        graph = SupportGraph(cut)
        is_absent = np.arange(len(graph.areas)) == 0
        is_new = np.bincount(cut.piece_indices[: body.kept.sum()], minlength=len(is_absent)) == 0
        groups = graph.label_detached_pieces(is_absent, is_new)[cut.piece_indices[:face_count]]
        return np.searchsorted(np.union1d(groups, 0), groups)

    @cached_property
    def _interior_rays(self) -> tuple[FloatArray, FloatArray, float]:
        """The (k, 3) origins and directions of rays from the body's inside to the outside, and the area of each.

        They are among random lines through the removed faces. A side of a face is inside if the source hid it, and
        the other side is visible, which needs no consistent winding.
        """
        (source_vertices, source_faces), body = self._source, self._body
        if body.kept.all():
            return np.zeros((0, 3)), np.zeros((0, 3)), 0.0
        removed_faces, rng = source_faces[~body.kept], np.random.default_rng(0)
        area = compute_norms(compute_area_vectors(body.vertices, removed_faces)).sum() / 2
        targets = sample_triangles(body.vertices[removed_faces], _VIEW_RAY_COUNT)[0]
        directions = normalize_vectors(rng.normal(size=targets.shape))
        directions[:, 2] = np.where(directions[:, 2] < -0.3, -1, 1) * directions[:, 2]  # The floor hides the underside.
        hits = self.ray_caster.find_first_hits(targets + MAX_RAY_DISTANCE * directions, -directions)
        is_source_surface = np.append(np.ones(body.kept.sum(), bool), body.is_copy)[hits[1]]
        ray_indices, face_indices, weights, points = (values[is_source_surface] for values in hits)
        area_vectors = compute_area_vectors(body.vertices, self._faces[face_indices])
        sides = np.sign(compute_dot_products(area_vectors, directions[ray_indices]))[:, None]
        is_new = face_indices >= body.kept.sum()
        weights[is_new] = (weights[is_new, None] @ body.weights[face_indices[is_new] - body.kept.sum()])[:, 0]
        donor_faces = source_faces[body.source_face_indices[face_indices]]
        source_points = (weights[:, None] @ source_vertices[donor_faces])[:, 0]
        source_normals = sides * normalize_vectors(compute_area_vectors(source_vertices, donor_faces))
        is_inside = _select_visible(self.ray_caster, points, -sides * normalize_vectors(area_vectors))
        if is_inside.any():
            source_caster = RayCaster.from_mesh(source_vertices, source_faces)
            is_inside[is_inside] = ~_select_visible(source_caster, source_points[is_inside], source_normals[is_inside])
        return points[is_inside], directions[ray_indices[is_inside]], float(area / _VIEW_RAY_COUNT)


def _select_visible(ray_caster: RayCaster, points: FloatArray, normals: FloatArray) -> BoolArray:
    """Select the (k, 3) surface `points` from which any of a few rays around their `normals` hits nothing."""
    offsets = normalize_vectors(np.random.default_rng(0).normal(size=(_AMBIENT_RAY_COUNT, 1, 3)))
    directions = (normals + 0.95 * offsets).reshape(-1, 3)
    origins = np.tile(points + RAY_OFFSET * normals, (_AMBIENT_RAY_COUNT, 1))
    return np.asarray(ray_caster.compute_visibility_mask(origins, directions).reshape(len(offsets), -1).any(axis=0))
