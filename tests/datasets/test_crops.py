from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sar_yolo.datasets.crops import Augmentation, Crops
from sar_yolo.datasets.pixels import Loaded
from sar_yolo.datasets.samples import Sample


def item(shape, box, land=False):
    pixels = np.full(shape, 10, np.uint8)
    pixels[box[1] : box[3], box[0] : box[2]] = 255
    pixels[: 100 * land] = 90
    return Loaded(
        Sample(Path("a"), shape, np.array([box], float), np.array([int(land)]), np.array([False])), pixels, b""
    )


@given(st.integers(0, 10**6), st.sampled_from([(60, 90), (300, 400)]))
def test_a_box_follows_its_ship_through_every_augmentation(index, shape):
    crops = Crops([item(shape, (30, 20, 70, 34))], 128, Augmentation(focus=1, speckle=0), 0, [1])
    crop = crops[index, index]
    x, y, width, height = cv2.boundingRect((crop.pixels > 100).view(np.uint8))
    assert crop.boxes == pytest.approx(np.array([[x, y, x + width, y + height]]), abs=1.2)
    assert np.array_equal(crops[index, index].pixels, crop.pixels)


def test_without_augmentation_a_crop_has_the_images_own_resolution():
    crop = Crops([item((300, 400), (200, 150, 210, 156))], 96, Augmentation(1, 0, 0, 0, 0, 0, 0, 0, 0), 0, [1])[0, 0]
    assert (crop.boxes[0, 2:] - crop.boxes[0, :2]).tolist() == [10, 6]
    assert np.unique(crop.pixels, return_counts=True)[1].tolist() == [96 * 96 - 60, 60]


def test_an_image_with_land_is_drawn_three_times_as_often():
    items = [item((300, 400), (200, 150, 210, 156), land) for land in (False, True)]
    crops = Crops(items, 64, Augmentation(focus=1, clutter=2), 0, [1, 1])
    assert np.mean([crops[index, index].classes[0] for index in range(600)]) == pytest.approx(0.75, abs=0.05)
