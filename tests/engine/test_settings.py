import pytest

from sar_yolo.engine.settings import training_settings
from sar_yolo.errors import UsageError

SPEC = {"scales": {"n": [1, 1, 64], "paper": [2, 2, 64]}, "recipe": {"n": {"lr0": 0.1}, "paper": {"lr0": 0.2}}}


def test_the_user_overrides_the_recipe_of_the_chosen_size():
    assert [training_settings(SPEC, given)["lr0"] for given in ({}, {"size": "paper"}, {"lr0": 0.3})] == [0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"epoch": 3}, "unknown setting 'epoch'; did you mean epochs"),
        ({"hsv_h": 0.1}, "'hsv_h' has no effect"),
        ({"mosaic": 0.5}, "'mosaic' has no effect"),
        ({"size": "papr"}, "no size 'papr'; did you mean paper"),
        ({"optimizer": "adamv"}, "did you mean Adam"),
        ({"epochs": 0}, "above 0"),
        ({"epochs": "many"}, "above 0"),
        ({"batch": -1}, "whole number"),
        ({"focus": 2}, "from 0 to 1"),
        ({"lrf": 2}, "between 0.0 and 1.0"),
        ({"momentum": 1}, "below 1"),
        ({"imgsz": 64_000}, "below 10000"),
        ({"scale": 5}, "from 0 to 1"),
        ({"steps": [0.5], "hold": 0}, "no effect beside"),
        ({"lr0": None}, "above 0"),
    ],
)
def test_settings_that_cannot_work_are_refused(given, message):
    with pytest.raises(UsageError, match=message):
        training_settings(SPEC, given)
