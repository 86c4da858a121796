import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image

from sar_yolo.card import Scaling
from sar_yolo.errors import UsageError
from sar_yolo.output import pictures
from sar_yolo.output.detections import Detections, Origin, check_format
from sar_yolo.raster.planes import Window
from sar_yolo.raster.radiometry import Unit
from sar_yolo.raster.scene import Scene

NOISE = np.random.default_rng(0).integers(0, 200, (100, 200), np.uint8)


def drawn(path):
    """A picture's grey pixels, and the bounds of those that are not grey."""
    pixels = np.asarray(Image.open(path))
    y, x = np.nonzero(np.ptp(pixels, axis=2))
    return pixels[..., 0], (x.min(), y.min(), x.max() + 1, y.max() + 1)


def test_a_png_is_the_image_with_its_boxes_and_its_record(result, tmp_path):
    result([10, 20, 30, 60, 0.9], NOISE).save(tmp_path / "a.png")
    grey, bounds = drawn(tmp_path / "a.png")
    assert bounds == (10, 20, 30, 60)
    assert (grey != NOISE).sum() == 20 * 40 - 18 * 38
    record = json.loads(Image.open(tmp_path / "a.png").text["sar_yolo"])
    assert (record["provenance"]["weights"], record["window"], record["step"]) == ("best.pt", [0, 0, 200, 100], 1)


def test_a_png_shows_the_area_searched_and_the_ships_that_are_left(result, tmp_path):
    rows = [[110, 30, 130, 60, 0.9], [140, 30, 150, 60, 0.3]]
    found = result(rows, NOISE, area=shapely.box(100, 20, 180, 90), source_at=lambda x, y: ("tile.tif", (100, 0)))
    Detections([found[0]], found.searches).save(tmp_path / "a.png")
    grey, bounds = drawn(tmp_path / "a.png")
    assert (grey.shape, bounds) == ((70, 80), (10, 10, 30, 40))
    assert (grey[:10] == NOISE[20:30, 100:180]).all()


def test_a_large_png_is_reduced_and_its_small_boxes_can_be_seen(result, tmp_path):
    result([6000, 30, 6006, 36, 0.9], np.zeros((90, 9000), np.uint8)).save(tmp_path / "a.png")
    grey, (x0, y0, x1, y1) = drawn(tmp_path / "a.png")
    assert (grey.shape, (x0 + x1) / 2, (y0 + y1) / 2) == ((30, 3000), 2001, 11)
    assert x1 - x0 >= 8


def test_a_png_needs_one_source_and_never_replaces_it(result, tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.png"), NOISE)
    with pytest.raises(UsageError, match="one source, not 3"):
        check_format(path, 3)
    with pytest.raises(UsageError, match="one source, not 2"):
        Detections.join([result(), result()]).save(path)
    for origin, message in [(Origin(path, Scaling()), "is an input"), (None, "no longer has the pixels")]:
        with pytest.raises(UsageError, match=message):
            Detections((), [replace(result().searches[0], origin=origin)]).save(path)
    assert (np.asarray(Image.open(path)) == NOISE).all()


def test_the_overview_and_the_crops_come_from_one_pass_in_strips(monkeypatch):
    reads, amplitude = [], Scene.amplitude
    monkeypatch.setattr(Scene, "amplitude", lambda scene, window: reads.append(window) or amplitude(scene, window))
    monkeypatch.setattr(pictures, "STRIP_PIXELS", 200 * 22)
    boxes = np.array([[190, 90, 200, 100], [50, 30, 60, 40.0]])
    overview, crops = pictures.photograph(Origin(NOISE, Scaling()), Window(0, 0, 200, 100), 50, boxes)
    assert [(window.y0, window.y1) for window in reads] == [
        (0, 20), (20, 40), (40, 60), (11, 59), (60, 80), (80, 100), (71, 100),
    ]  # fmt: skip
    expected = np.sqrt((NOISE.reshape(25, 4, 50, 4).astype(float) ** 2).mean(axis=(1, 3)))
    np.testing.assert_allclose(overview.pixels, expected, atol=0.51)
    np.testing.assert_array_equal(crops[0].pixels, NOISE[71:, 171:])
    np.testing.assert_array_equal(crops[1].pixels, NOISE[11:59, 31:79])


def test_only_the_largest_crops_are_reduced_when_there_are_too_many_pixels(monkeypatch):
    monkeypatch.setattr(pictures, "CROP_PIXELS", 48**2 + 128**2)
    boxes = np.array([[50, 30, 60, 40], [50, 0, 150, 100.0]])
    _, crops = pictures.photograph(Origin(NOISE, Scaling()), Window(0, 0, 200, 100), 50, boxes)
    assert [(crop.step, crop.pixels.shape) for crop in crops] == [(1, (48, 48)), (2, (50, 70))]


@pytest.mark.parametrize("gain", [1e-4, 60])
def test_fill_sea_land_and_ships_have_their_own_greys_at_any_gain(gain):
    pixels = np.repeat([np.nan, 1, 1, 1, 3, 20], 20) * np.full((20, 1), gain)
    origin = Origin(pixels, Scaling(), unit=Unit.AMPLITUDE)
    overview, _ = pictures.photograph(origin, Window(0, 0, 120, 20), 60, np.empty((0, 4)))
    assert overview.pixels[5, 5::10].tolist() == [0, 36, 36, 36, 104, 227]
