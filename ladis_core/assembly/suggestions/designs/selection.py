"""Selects the designs to suggest for one part of a chair."""

from functools import partial
from itertools import islice

import numpy as np
from scipy.spatial import KDTree

from ladis_core.assembly.landmarks.leg_copies import copy_leg
from ladis_core.assembly.library.library_part import LibraryPart
from ladis_core.assembly.mesh_operations.submesh import Submesh
from ladis_core.assembly.suggestions.candidate_selection import PartCandidate, order_by_coverage
from ladis_core.assembly.suggestions.designs.catalog import build_designs
from ladis_core.assembly.suggestions.designs.design import Construction, DesignPart
from ladis_core.assembly.suggestions.designs.ranking import DesignRanking, compute_part_distance
from ladis_core.assembly.suggestions.designs.site import Site
from ladis_core.assembly.suggestions.fit_validation import (
    MAX_RESIDUE,
    compute_exposure_penalty,
    is_penetrating_seat,
    measure_residue,
)

_TEMPERATURE = 3.0
_DISTANCE_WEIGHT = 40
_PREFERRED_DISTANCE = 0.04  # to the removed part; a nearer design is no alternative, and a far one is out of style
_MIN_DISTANCE = 0.014  # A nearer design looks like the removed part.
_RESIDUE_WEIGHT = 2.5
_JAGGED_PENALTY = 0.7
_MAX_JAGGED_RESIDUE = 0.2
_MAX_EXPOSURE = 0.35  # of the points at which a seat meets the chair
_MAX_END_EXPOSURE = 0.3  # is stricter than for a requested change, because other designs can be chosen
_MAX_LOAD_GAP = 0.02  # relative to the chair's longest side


def select_designs(ranking: DesignRanking, site: Site, count: int) -> list[PartCandidate]:
    """Return at most `count` designs that are joined to the chair at `site`, each adding most to the variety so far.

    The log score is the ranking's logit, less a penalty on the distance to the removed part if there is one. It is
    divided by `_TEMPERATURE` and shifted so that its maximum is 0. Visible remains of the removed part lower it.
    """
    region = site.region
    is_jagged = region.state.is_jagged
    if is_jagged and site.construction is not Construction.UPHOLSTERY:  # Only a slab can cover a jagged edge.
        return []
    if not (parts := build_designs(site)):
        return []
    logits = ranking.predict_logits(site, parts)
    distances = np.full(len(parts), np.inf)
    mask = site.landmarks.get_slot_mask(f"all {region.part_name}")
    if region.is_replacement and mask.any():
        points, slot_indices = site.landmarks.points[mask], site.landmarks.encoding.slot_indices[mask]
        distances = np.array([compute_part_distance(part, points, slot_indices) for part in parts])
        logits -= _DISTANCE_WEIGHT * abs(distances - _PREFERRED_DISTANCE)
    residues = np.array([measure_residue(part, region) for part in parts])
    log_scores = (logits - logits.max()) / _TEMPERATURE - _RESIDUE_WEIGHT * residues - _JAGGED_PENALTY * is_jagged
    candidates = [
        PartCandidate(
            f"{part.name}-{part.title.replace(' ', '-')}",
            (part,),
            region.state,
            log_score,
            create_copies=partial(copy_legs, part, site),
        )
        for part, log_score, residue, distance in zip(parts, log_scores, residues, distances, strict=True)
        if distance > _MIN_DISTANCE and residue < (_MAX_JAGGED_RESIDUE if is_jagged else MAX_RESIDUE)
    ]
    joined = (candidate for candidate in order_by_coverage(candidates) if _is_joined(candidate.parts[0], site))
    return list(islice(joined, count))


def copy_legs(part: DesignPart, site: Site) -> dict[int, Submesh]:
    """Return the copies of the chair's leg that replace members of `part`, by member index."""
    copies = {index: copy_leg(site.landmarks, spindle) for index, spindle in part.spindles.items()}
    return {index: copy for index, copy in copies.items() if copy}


def _is_joined(part: LibraryPart, site: Site) -> bool:
    """Return whether every member of `part` is connected to the chair, clears the seat and carries the same loads."""
    region = site.region
    if part.name == "seat":
        return len(region.load_points) > 0 and compute_exposure_penalty(part, region) < _MAX_EXPOSURE
    if is_penetrating_seat(part, region):
        return False
    if len(region.load_points):
        surface_points = np.vstack([part.sample_points, part.vertices])
        if KDTree(surface_points).query(region.load_points)[0].max() > _MAX_LOAD_GAP:
            return False
    return not region.validator.find_defect((part.vertices, part.faces), _MAX_END_EXPOSURE)
