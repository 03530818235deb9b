"""Converts the segmenter's probabilities to one slot for each sample."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from scipy.spatial import KDTree

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.categories.schema import CageType, Category
from ladis_core.geometry.surface_sampling import SurfaceSamples
from ladis_core.perception.segmenter import Segmenter, compute_sample_features

# A slot or a part with fewer samples is a labeling error.
MIN_SLOT_SAMPLE_COUNT = 12
MIN_PART_SAMPLE_COUNT = 24
_SMOOTHING_NEIGHBOR_COUNT = 8
_NORMAL_WEIGHT = 0.02  # in the distance between samples
_MIN_AXIAL_COSINE = 0.8
_MAX_AXIAL_FRACTION = 0.2  # of a stretcher's samples; a true one has only its end caps
_MIN_AXIAL_RATIO = 3  # to its samples that face up or down, which a diagonal stretcher has too


def label_samples(segmenter: Segmenter, samples: SurfaceSamples, corrections: IntArray) -> tuple[IntArray, FloatArray]:
    """Assign each sample its most probable part, and then the most probable slot of that part.

    Args:
        segmenter: The network of the shape's category.
        samples: n samples in the canonical frame.
        corrections: (n,) required part index, or -1 for none.

    Returns:
        (n,) slot indices, and (n,) probabilities of the assigned parts.
    """
    slot_parts = segmenter.category.slot_part_indices
    probabilities = _predict_smoothed_probabilities(segmenter, samples)
    probabilities *= (corrections[:, None] < 0) | (corrections[:, None] == slot_parts)
    probabilities /= probabilities.sum(axis=1, keepdims=True)

    membership = slot_parts[:, None] == np.unique(slot_parts)  # (slot_count, part_count)
    likeliest_slots = probabilities.argmax(axis=1)
    slot_votes = np.bincount(likeliest_slots, probabilities.max(axis=1), len(slot_parts))
    part_votes = slot_votes @ membership
    is_present = (slot_votes >= MIN_SLOT_SAMPLE_COUNT / 2) & (part_votes[slot_parts] >= MIN_PART_SAMPLE_COUNT / 2)
    is_present[_find_misoriented_slots(segmenter.category, samples, likeliest_slots)] = False
    is_present[segmenter.category.reference_slot_index] = True
    is_present[likeliest_slots[corrections >= 0]] = True

    part_probabilities = probabilities @ membership * (is_present @ membership)
    is_in_part = slot_parts == part_probabilities.argmax(axis=1)[:, None]
    return (probabilities * is_present * is_in_part).argmax(axis=1), part_probabilities.max(axis=1)


def _find_misoriented_slots(category: Category, samples: SurfaceSamples, slot_indices: IntArray) -> list[int]:
    """Return the horizontal slots of a support that lie on a leg: their samples face along their axis, and not up."""
    misoriented_slots = []
    for slot_index in category.find_slots(CageType.SUPPORT):
        normals = samples.normals[slot_indices == slot_index]
        counts = (np.abs(normals) > _MIN_AXIAL_COSINE).sum(axis=0)  # of the samples that face along x, y and z
        axial_count = counts[category.slots[slot_index].principal_axis.value[2]]
        if axial_count > max(_MAX_AXIAL_FRACTION * len(normals), _MIN_AXIAL_RATIO * counts[2]):
            misoriented_slots.append(slot_index)
    return misoriented_slots


def _predict_smoothed_probabilities(segmenter: Segmenter, samples: SurfaceSamples) -> FloatArray:
    """Average the (n, slot_count) probabilities over each sample's neighbors.

    They are on both sides of the plane x = 0, unless the category has members that may be on one side only.
    """
    features = compute_sample_features(samples)
    coordinates = np.column_stack([features[:, :3], _NORMAL_WEIGHT * features[:, 3:6]])
    if any("side" in slot.fields for slot in segmenter.category.slots):
        coordinates[:, 0] = samples.points[:, 0]
    device = next(segmenter.parameters()).device
    with ThreadPoolExecutor(1) as executor, torch.no_grad():  # The query releases the GIL.
        neighbors = executor.submit(KDTree(coordinates).query, coordinates, _SMOOTHING_NEIGHBOR_COUNT)
        probabilities = segmenter(torch.from_numpy(features).to(device)[None])[0].softmax(-1).cpu().numpy()
    return probabilities.take(neighbors.result()[1].T, axis=0).mean(axis=0) + 1e-9
