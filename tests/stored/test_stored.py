"""Models that a release wrote, with what it found. `write.py` adds those of a new format."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from sar_yolo import detect
from sar_yolo.card import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ["light.pt", "light.onnx", "anchored.pt", "anchored.onnx"])
def test_every_format_loads_and_finds_the_same_ships(version, name):
    weights = Path(__file__).with_name(f"format{version}") / name
    assert torch.load(weights.with_suffix(".pt"), weights_only=True)["format_version"] == version
    expected = json.loads(weights.with_suffix(".json").read_text())
    found = detect(weights.with_name("scene.tif"), weights=weights, device="cpu")
    assert [ship.label for ship in found] == expected["labels"] != []
    np.testing.assert_allclose(found.boxes, expected["boxes"], atol=0.05)
    np.testing.assert_allclose(found.scores, expected["scores"], atol=0.001)


@pytest.mark.parametrize("thickness", [1, 32])
def test_a_stored_export_finds_what_its_checkpoint_does_in_a_thin_raster(thickness):
    strip = np.random.default_rng(0).integers(1, 256, (thickness, 200), np.uint8)
    exported, checkpoint = (
        detect(strip, weights=Path(__file__).with_name("format1") / name, device="cpu", conf=0)
        for name in ("light.onnx", "light.pt")
    )
    assert len(checkpoint)
    np.testing.assert_allclose(exported.scores, checkpoint.scores, rtol=0.01)
