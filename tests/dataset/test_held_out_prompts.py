import pytest

from ladis_core.dataset.held_out_prompts import REFUSAL_SETS, REQUEST_SETS, SPLITS, SUPPORTED_SET, load_prompt_rows


@pytest.mark.parametrize("set_name", [*REQUEST_SETS, SUPPORTED_SET, *REFUSAL_SETS])
def test_held_out_prompts_are_unique_within_a_category(set_name):
    keys = [(row.get("category"), row["prompt"]) for split in SPLITS for row in load_prompt_rows(set_name, split)]
    assert len(set(keys)) == len(keys) >= 100
