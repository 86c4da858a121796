"""The weights that ship with the package, on simulated and on real data."""

import cv2
import numpy as np
import pytest
import rasterio
from support import centres, match, scenes, write_dataset, write_raster

from sar_yolo import SARYOLO, detect
from sar_yolo.inference.runtime import load_runtime
from sar_yolo.raster.simulation import simulate

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture(scope="module")
def anchorage(real_data):
    with rasterio.open(real_data / "rasters/s1_anchorage_dn.tif") as dataset:
        pixels = dataset.read(1)
    return pixels, np.loadtxt(real_data / "rasters/s1_anchorage_ships.csv", delimiter=",", skiprows=1)


def assert_all_16(boxes, ships):
    found, others = match(boxes, ships, 10)
    assert found == 16
    assert others <= 2


def test_the_onnx_file_is_the_checkpoint():
    images = np.random.default_rng(0).random((1, 1, 96, 160), np.float32)
    exported, stored = load_runtime(), load_runtime("sar-yolo-n.pt", "cpu")
    np.testing.assert_allclose(exported(images), stored(images), atol=1e-2)
    assert exported.card == stored.card


def test_saryolo_predicts_what_detect_does():
    scene = simulate(300, 400, 5, land=0)
    (result,) = SARYOLO("sar-yolo-n").predict(scene.amplitude, device="cpu")
    np.testing.assert_allclose(result.boxes.xyxy, detect(scene.amplitude).boxes, atol=0.05)
    assert match(result.boxes.xyxy.numpy(), centres(scene.boxes), 3) == (5, 0)


def test_it_has_the_figures_of_its_card_on_ssdd(real_data):
    scores = SARYOLO("sar-yolo-n.onnx").val(real_data / "ssdd", split=["test", "inshore"]).splits
    assert scores["test"].ap50 >= 0.975
    assert scores["test"].ap50_95 >= 0.68
    assert scores["test_inshore"].ap50 >= 0.94


@pytest.mark.parametrize(
    "form",
    [
        lambda dn: dn,
        lambda dn: dn * 10,
        lambda dn: dn / np.float32(600),
        lambda dn: (dn / np.float32(600)) ** 2,
        lambda dn: 20 * np.log10(dn / np.float32(600)),
        lambda dn: 20 * np.log10(dn.astype(np.float32)),
        lambda dn: (dn * np.exp(1j * np.arange(1000))).astype(np.complex64),
    ],
    ids=["dn", "dn × 10", "amplitude", "power", "db", "positive db", "complex"],
)
def test_the_anchorage_in_every_unit(tmp_path, anchorage, form):
    pixels, ships = anchorage
    assert_all_16(detect(write_raster(tmp_path / "a.tif", form(pixels))).boxes, ships)


@pytest.mark.parametrize("shift", [613, 777, 955, 1083, 1260])
def test_the_anchorage_wherever_the_seams_fall(anchorage, shift):
    pixels, ships = anchorage
    assert_all_16(detect(cv2.copyMakeBorder(pixels, shift, 0, shift, 0, cv2.BORDER_CONSTANT)).boxes, ships + shift)


def test_no_ships_in_speckle_or_fill(real_data):
    assert len(detect([real_data / "rasters/s1_speckle_only.tif", np.full((50, 50), np.nan)])) == 0


@pytest.mark.parametrize("thickness", [1, 4, 17, 32, 33])
def test_no_ships_in_a_thin_strip_of_sea(thickness):
    strip = simulate(64, 1000, 0, land=0).amplitude[:thickness]
    assert len(detect([strip, strip.T, strip[:, :thickness]], unit="amplitude")) == 0


@pytest.mark.parametrize("degrees", [0, 45, 90])
@pytest.mark.parametrize("x", [300, 1472], ids=["inside a tile", "on a seam"])
def test_two_ships_side_by_side_are_two(degrees, x):
    amplitude = simulate(256, 1800, 0, land=0).amplitude
    across = np.array([-np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    middles, hulls = np.add((x, 128), np.outer([-6, 6], across)), np.zeros(amplitude.shape, np.float32)
    for middle in middles:
        cv2.ellipse(hulls, (middle - 0.5, (40, 8), degrees), 16, -1)
    assert match(detect(amplitude * (1 + cv2.GaussianBlur(hulls, (0, 0), 0.7))).boxes, middles, 4) == (2, 0)


def test_fine_tuning_on_other_classes_beats_training_from_scratch(tmp_path):
    images = list(scenes((("train", 12), ("val", 8))))
    for _, _, _, boxes, ids in images:
        ids[:] = boxes[:, 2] - boxes[:, 0] > boxes[:, 3] - boxes[:, 1]
    data = write_dataset(tmp_path / "data", "yolo", images, ("upright", "lying"))
    quick = {"iterations": 24, "imgsz": 96, "batch": 8, "val": False, "plots": False, "device": "cpu"}
    tuned, scratch = (
        SARYOLO(name).train(data, out=tmp_path / name, **quick).box.map for name in ("sar-yolo-n.pt", "sar-yolo-n")
    )
    assert tuned > scratch + 0.1
