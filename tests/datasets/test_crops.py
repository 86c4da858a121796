from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from sar_yolo.datasets.crops import Augmentation, Crops
from sar_yolo.datasets.outlines import outlines, visible_boxes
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


HULL = np.array([[130.0, 120], [136, 114], [176, 150], [170, 158]])
PLAIN = Augmentation(focus=1, scale=0, gain=0, gamma=0, speckle=0)


def slanted(has_polygon):
    """One ship at 42°, for which a turned box would be far too loose."""
    y, x = np.mgrid[:300, :300] + 0.5
    pixels = np.where(shapely.contains_xy(shapely.Polygon(HULL), x, y), 255, 10).astype(np.uint8)
    box, polygons = np.array([[130.0, 114, 176, 158]]), {0: HULL} if has_polygon else {}
    return Loaded(
        Sample(Path("a"), (300, 300), box, np.zeros(1, int), np.zeros(1, bool), polygons=polygons), pixels, b""
    )


def painted(shape, boxes, margin):
    inside = np.zeros(shape, bool)
    for x0, y0, x1, y1 in (boxes + np.array([-1, -1, 1, 1]) * margin).round().clip(0).astype(int):
        inside[y0:y1, x0:x1] = True
    return inside


def test_a_box_stays_tight_at_any_angle_and_where_the_crop_cuts_it():
    crops, widths = Crops([slanted(True)], 96, replace(PLAIN, rotate=1), 0, [1]), []
    for crop in (crops[index, index] for index in range(60)):
        x, y, width, height = cv2.boundingRect((crop.pixels > 130).view(np.uint8))
        for box in crop.boxes:
            assert box == pytest.approx([x, y, x + width, y + height], abs=2.5)
            widths.append(box[2] - box[0])
    assert len(widths) > 50
    assert min(widths) < 20 < 50 < max(widths)


def test_an_outline_without_a_polygon_covers_the_hull_and_little_else():
    found, hull = shapely.Polygon(outlines(slanted(False))[0]), shapely.Polygon(HULL)
    assert found.buffer(1).covers(hull)
    assert found.area < 0.4 * found.envelope.area


@given(st.integers(0, 10**6))
def test_a_cut_outline_has_the_box_that_shapely_gives(seed):
    points = np.random.default_rng(seed).uniform(-40, 60, (1, 6, 2))
    hull = shapely.MultiPoint(points[0]).convex_hull
    shown = hull.intersection(shapely.box(0, 0, 100, 100))
    boxes, keep = visible_boxes(points, 100, 0.3)
    assert keep[0] == (shown.area > 0.3 * hull.area)
    assert not keep[0] or boxes[0] == pytest.approx(shown.bounds, abs=0.01)


def test_pasted_ships_are_labelled_and_lie_on_water():
    shore = slanted(True)
    shore.pixels[:, 200:] = 90
    crops, pasted = Crops([shore], 300, replace(PLAIN, paste=1, fliplr=0, flipud=0, transpose=0), 0, [1]), 0
    for crop in (crops[index, index] for index in range(40)):
        assert np.array_equal(crop.pixels[:, 200:], shore.pixels[:, 200:])
        assert not (crop.pixels > 130)[~painted((300, 300), crop.boxes, 1.5)].any()
        for x0, y0, x1, y1 in crop.boxes.round().astype(int):
            bright = crop.pixels[y0:y1, x0:x1] > 100
            assert all(side.any() for side in (bright[:3], bright[-3:], bright[:, :3], bright[:, -3:]))
        pasted += len(crop.boxes) - 1
    assert pasted > 40


def test_scenery_has_small_ships_that_stand_out_from_a_sea_at_the_level_of_predict_and_empty_land():
    crops = Crops([slanted(True)], 128, Augmentation(scenery=1), 0, [1])
    drawn = [crops[index, index] for index in range(100)]
    seas = [np.quantile(crop.pixels[crop.pixels > 0], 0.25) for crop in drawn if crop.pixels.any()]
    assert np.median(seas) == pytest.approx(15, abs=2)
    assert 20 < sum(not len(crop.boxes) for crop in drawn) < 60
    contrasts = [
        crop.pixels[painted((128, 128), box[None], 0)].max() / np.quantile(crop.pixels[crop.pixels > 0], 0.25)
        for crop in drawn
        for box in crop.boxes
    ]
    assert 1.5 < np.quantile(contrasts, 0.05) < 5 < np.median(contrasts)
    assert min((crop.boxes[:, 2:] - crop.boxes[:, :2]).max(axis=1).min(initial=99) for crop in drawn) < 8


def test_the_shares_rise_over_the_ramp():
    crops = Crops([slanted(True)], 30, replace(PLAIN, scenery=1, ramp=4), 0, [1])
    assert len(crops) == 100
    shares = [np.mean([crops[i, i].pixels[0].std() > 0 and 10 not in np.median(crops[i, i].pixels, 0) for i in part])
              for part in (range(40), range(400, 440))]  # fmt: skip
    assert shares[0] < 0.3 < 0.6 < shares[1]


def test_gentler_crops_keep_a_share_of_each_distortion():
    crops = Crops([item((300, 400), (180, 140, 220, 150))], 128, replace(PLAIN, scale=0.4, transpose=1), 0, [1])
    for supply, share in ((crops.gentler(), 0.35), (crops, 1)):
        boxes = np.concatenate([supply[index, index].boxes for index in range(400)])
        sides = (boxes[:, 2:] - boxes[:, :2])[((boxes > 0) & (boxes < 128)).all(axis=1)]
        assert np.mean(sides[:, 1] > sides[:, 0]) == pytest.approx(share, abs=0.07)
        assert np.sqrt(sides.prod(axis=1)).max() == pytest.approx(20 * (1 + 0.4 * share), abs=0.5)
