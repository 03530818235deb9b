"""An increment that accompanies a target must agree with the shape. The seat of `planks` is 46 cm high."""

import pytest

from ladis_core import LadisError

OPTIONS = {"steps": 2, "up": "+Z", "front": "-Y", "units": "m"}


@pytest.mark.parametrize("figures", ["by 5 cm to 60 cm", "by 5 to 52.5 cm", "by 2 inches to 48 cm", "by 10% to 60 cm"])
def test_inconsistent_increment_is_refused(editor, planks, figures):
    with pytest.raises(LadisError, match=r"do not add up.*460 mm"):
        editor.edit(planks, f"raise the seat {figures}", **OPTIONS)


@pytest.mark.parametrize("figures", ["by 5 cm to 51.5 cm", "by 12% to 51.5 cm"])
def test_consistent_increment_reaches_target(editor, planks, figures):
    edit = editor.edit(planks, f"raise the seat {figures}", **OPTIONS)
    assert editor.measure(edit.mesh, units="m")["seat height"] == pytest.approx(0.515, abs=0.003)
