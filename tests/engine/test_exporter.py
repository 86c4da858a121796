import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import write_raster

from sar_yolo import SARYOLO, detect
from sar_yolo.errors import ModelError
from sar_yolo.inference import torch_runtime
from sar_yolo.inference.onnx_runtime import OnnxRuntime
from sar_yolo.inference.runtime import load_runtime
from sar_yolo.raster.simulation import simulate


@pytest.fixture(scope="module")
def exported(tmp_path_factory, trained):
    weights = shutil.copy(trained / "weights/best.pt", tmp_path_factory.mktemp("alone"))
    return weights, SARYOLO(weights).export(format="onnx")


@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (3, 1, 97, 250), (1, 1, 640, 320)])
def test_any_size_and_batch(exported, shape):
    images = np.random.default_rng(0).random(shape, np.float32)
    expected, found = (load_runtime(path, "cpu")(images) for path in exported)
    np.testing.assert_allclose(found, expected, atol=1e-2)


def test_the_same_ships_in_a_non_square_scene(exported):
    scene = simulate(333, 1201, 20, land=0).amplitude
    expected, found = (detect(scene, weights=path) for path in exported)
    assert len(found) >= 16  # of 20
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.1)
    np.testing.assert_allclose(found.scores, expected.scores, atol=0.001)


def test_the_manuals_script_finds_the_same_ships_without_the_package(exported, tmp_path):
    (script,) = re.findall("```python\n(.*?)```", (Path(__file__).parents[2] / "docs/export.md").read_text(), re.DOTALL)
    ramp = np.linspace(1, 4, 700)  # so that one gain for the whole image would not do
    scene = write_raster(tmp_path / "scene.tif", (simulate(300, 700, 12, land=0).amplitude * ramp).astype(np.uint16))
    shutil.copy(exported[1], tmp_path / "ships.onnx")
    command = [sys.executable, "-c", "import sys; sys.modules['sar_yolo'] = None\n" + script]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.splitlines()
    found, expected = np.loadtxt(lines, usecols=range(5)), detect(scene, weights=exported[1])
    assert len(found) == len(expected) >= 10
    distances = np.abs(np.c_[found[:, :2], found[:, :2] + found[:, 2:4]][:, None] - expected.boxes).max(axis=2)
    assert distances.min(axis=0).max() < 4
    np.testing.assert_allclose(found[:, 4], expected.scores, atol=0.01)


def test_the_metadata_is_the_checkpoints_card(exported):
    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load(exported[1]).metadata_props}
    assert metadata == load_runtime(exported[0]).card.to_dict()
    assert metadata["names"] == ["ship"]


def test_an_export_that_differs_from_pytorch_is_not_written(exported, tmp_path, monkeypatch):
    run = OnnxRuntime.__call__
    monkeypatch.setattr(OnnxRuntime, "__call__", lambda self, images: run(self, images) + 0.01)
    with pytest.raises(ModelError, match="not written, as the export differs"):
        SARYOLO(exported[0]).export(out=tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("faithful", [True, False])
def test_a_checkpoint_on_the_cpu_switches_to_an_export_that_agrees(exported, tmp_path, monkeypatch, faithful):
    run, images = OnnxRuntime.__call__, np.random.default_rng(0).random((1, 1, 50, 80), np.float32)
    monkeypatch.setattr(OnnxRuntime, "__call__", lambda self, images: run(self, images) + (not faithful))
    monkeypatch.setattr(torch_runtime, "EXPORT_WORTHY_PIXELS", 2 * images.size)
    runtime = load_runtime(shutil.copy(exported[0], tmp_path), "cpu")
    first = runtime(images)
    assert not isinstance(runtime.current, OnnxRuntime)
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_allclose(list(pool.map(runtime, [images] * 3)), [first] * 3, atol=1e-3)
    assert isinstance(runtime.current, OnnxRuntime) == faithful


def test_a_model_is_frozen_once_until_it_changes(exported):
    model = SARYOLO(exported[0])
    first = model._runtime("cpu")
    assert model._runtime("cpu") is first
    next(model.model.parameters()).data += 1
    assert model._runtime("cpu") is not first
