import numpy as np
import pytest
import torch

from ladis_core.autoencoder.latent import get_latent_layout
from ladis_core.categories.chair import CHAIR
from ladis_core.categories.parameter_changes import Change, ParameterChanges
from ladis_core.dataset.pairs import MeasuredOffsets
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY, load_weights
from ladis_core.training.offset_composition import add_composed_offsets
from ladis_core.training.slot_effects import FEATURE_NAMES, SlotEffects

LAYOUT = get_latent_layout(CHAIR)
CHANGES = ParameterChanges.from_category(CHAIR).list_changes()


@pytest.fixture(scope="module")
def latents():
    return load_weights(DEFAULT_WEIGHTS_DIRECTORY / "neighbours.safetensors")["latents"][:100].float()


def compose_missing_offsets(latents, known_offsets):
    editable_mask = LAYOUT.compute_editable_mask(latents)
    offsets = torch.stack([LAYOUT.build_vector(values) * editable_mask for values in known_offsets.values()], 1)
    change_indices = np.tile([CHANGES.index(Change(name)) for name in known_offsets], (len(latents), 1))
    result = add_composed_offsets({CHAIR: MeasuredOffsets(latents, offsets, change_indices)})[CHAIR]
    torch.testing.assert_close(result.offsets[:, : len(known_offsets)], offsets)
    return result


def test_slot_effects_give_the_extents_that_a_cage_parameter_changes(latents):
    jacobian = SlotEffects.from_latents(CHAIR, latents).jacobian

    def get_effect(slot, feature, coordinate):
        return jacobian[CHAIR.slot_indices[slot], FEATURE_NAMES.index(feature), LAYOUT.names.index(coordinate)]

    assert (
        get_effect("front_leg", "z extent", "seat.tilt") > 0.1 > -0.1 > get_effect("rear_leg", "z extent", "seat.tilt")
    )
    assert get_effect("post", "z extent", "back.height") > 0.7
    assert abs(get_effect("post", "x extent", "back.height")) < 0.1


def test_combination_without_pairs_is_composed_of_its_member_and_its_measure(latents):
    result = compose_missing_offsets(
        latents,
        {
            "front leg thickness": {"base.front_leg.half_[uv]": 0.3},
            "front leg roundness": {"base.front_leg.section": 0.9},
            "rear leg roundness": {"base.rear_leg.section": 0.9},
            "leg thickness": {"base.*_leg.half_[uv]": 0.3},
        },
    )
    _, composed_offsets = result.select_pairs(CHANGES.index(Change("rear leg thickness")))
    expected = LAYOUT.build_vector({"base.rear_leg.half_[uv]": 0.3})
    torch.testing.assert_close(composed_offsets[0], expected, atol=0.02, rtol=0)
    # No pair shows what a curve is.
    assert not len(result.select_pairs(CHANGES.index(Change("rear leg curve")))[0])


def test_composed_offset_uses_a_coordinate_that_no_pair_changes(latents):
    result = compose_missing_offsets(
        latents,
        {
            "leg length": {"base.length": 0.2},
            "front leg thickness": {"base.front_leg.half_[uv]": 0.3},
            "rear leg thickness": {"base.rear_leg.half_[uv]": 0.3},
        },
    )
    offset = result.select_pairs(CHANGES.index(Change("front leg length")))[1][0]
    height_changes = (SlotEffects.from_latents(CHAIR, latents).jacobian @ offset)[:, FEATURE_NAMES.index("z extent")]
    assert offset[LAYOUT.names.index("seat.tilt")] > 0.05
    assert height_changes[CHAIR.slot_indices["front_leg"]] == pytest.approx(0.2, abs=0.05)
    assert height_changes[CHAIR.slot_indices["rear_leg"]] == pytest.approx(0, abs=0.04)
