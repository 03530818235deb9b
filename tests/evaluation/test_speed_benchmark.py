import numpy as np
import pytest

from ladis_core import LadisError
from ladis_core.evaluation.speed.meshes import (
    connect_components,
    generate_armchairs,
    split_into_patches,
    subdivide_to_vertex_count,
)
from ladis_core.evaluation.speed.profiler import Profiler


def test_benchmark_meshes_have_expected_topology_and_size():
    chair = next(generate_armchairs())
    connected_mesh = subdivide_to_vertex_count(connect_components(chair), 6000)
    patch_mesh = subdivide_to_vertex_count(split_into_patches(chair), 6000)
    assert connected_mesh.body_count == 1 and patch_mesh.body_count > 200
    assert len(connected_mesh.vertices) == pytest.approx(6000, rel=0.05)


def test_refused_block_is_recorded_as_nan():
    profiler = Profiler()
    with profiler.profile_block("edit"):
        raise LadisError("Refused.")
    assert np.isnan(profiler.runs["edit"]).all()
