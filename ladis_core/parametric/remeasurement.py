"""Compare the dimensions that follow the source's probes with those that `Editor.measure` reads on a deformed mesh."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ladis_core.array_types import FloatArray, IntArray
from ladis_core.autoencoder.encoder import Encoding
from ladis_core.geometry.pose import Pose
from ladis_core.parametric.candidates import Candidate, measure_candidates
from ladis_core.perception.label_postprocessing import label_samples
from ladis_core.perception.segmenter import Segmenter, sample_category_surface


def measure_discrepancies(
    segmenter: Segmenter,
    encoding: Encoding,
    corrections: IntArray,
    candidates: Sequence[Candidate],
    deformations: Sequence[FloatArray],
) -> FloatArray:
    """Measure how much new samples, labels and cross-sections change k `candidates`.

    Args:
        segmenter: The network that labeled `encoding`.
        encoding: The source.
        corrections: (m,) the part index of each face, or -1 where `segmenter` decides.
        candidates: The dimensions to measure.
        deformations: t arrays of (n, 3) vertices.

    Returns:
        (t, k) absolute differences in canonical units, which are infinite for a dimension that is not found again.
    """

    def measure_discrepancy(vertices: FloatArray) -> FloatArray:
        pose = Pose.from_vertices(vertices[encoding.used_vertex_indices])
        samples = sample_category_surface(encoding.category, pose.to_canonical_points(vertices), encoding.faces)
        slot_indices, _ = label_samples(segmenter, samples, corrections[samples.face_indices])
        new_encoding = replace(
            encoding,
            vertices=vertices / pose.size,
            samples=replace(samples, points=samples.points + pose.origin / pose.size),
            slot_indices=slot_indices,
            known_topology=encoding.topology,
        )
        scales = np.where([candidate.is_length for candidate in candidates], pose.size, 1)
        new_values = scales * measure_candidates(candidates, new_encoding, new_encoding.vertices)
        return np.abs(new_values - measure_candidates(candidates, encoding, vertices))

    with ThreadPoolExecutor(2) as executor:  # Ray casting and the segmenter release the GIL.
        return np.nan_to_num(list(executor.map(measure_discrepancy, deformations)), nan=np.inf, posinf=np.inf)
