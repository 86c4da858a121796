import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BlobRuntime

from sar_yolo.card import Scaling
from sar_yolo.inference.pipeline import search
from sar_yolo.raster.scene import open_scene


def found(shape, boxes, **card):
    pixels = np.full(shape, 15, np.uint8)
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1] = 255
    with open_scene(pixels, Scaling()) as scene:
        return sorted(map(tuple, search(scene, BlobRuntime(**card), 0.5).boxes[:, :4].tolist()))


@given(st.integers(1100, 1600), st.integers(1100, 1600), st.integers(3, 500), st.integers(3, 500))
def test_two_ships_side_by_side_are_whole_wherever_the_seams_fall(x, y, length, beam):
    ships = [(x, y, x + length, y + beam), (x + length + 2, y, x + length + 12, y + beam)]
    assert found((2200, 2500), ships) == ships


def test_no_cap_on_the_ships_in_a_tile():
    ships = [(x, y, x + 8, y + 8) for x in range(0, 1000, 20) for y in range(0, 800, 20)]
    assert len(ships) == 2000
    assert found((1000, 1000), ships) == ships


@pytest.mark.parametrize("shape", [(1, 3000), (3000, 1), (40, 40), (1537, 1537)])
def test_ships_in_the_corners_of_odd_shapes(shape):
    height, width = shape
    ships = [(0, 0, 1, 1), (width - 1, height - 1, width, height)]
    assert found(shape, ships) == ships


def test_a_resizing_model_answers_in_source_pixels():
    assert found((200, 400), [(40, 60, 120, 100)], resize=100) == [(40, 60, 120, 100)]


def test_a_resizing_model_does_not_shrink_a_scene():
    assert found((300, 3000), [(2001, 61, 2004, 64)], resize=100) == [(2001, 61, 2004, 64)]


@pytest.mark.parametrize(("density", "count"), [(0.1, 1), (0.7, 2)])
def test_adaptive_nms_spares_a_neighbour_where_ships_are_dense(density, count):
    def runtime(images):  # two boxes at an IoU of 2/3
        return np.array([[[50, 50, 50, 50, 0.9, density], [60, 50, 50, 50, 0.8, density]]]).transpose(0, 2, 1)

    runtime.card, runtime.batch = BlobRuntime(iou=0.5).card, 1
    with open_scene(np.ones((100, 100), np.uint8), Scaling()) as scene:
        assert len(search(scene, runtime, 0.5).boxes) == count
