import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BlobRuntime

from sar_yolo.card import Scaling
from sar_yolo.inference import screen
from sar_yolo.inference.pipeline import search
from sar_yolo.raster.planes import Window
from sar_yolo.raster.radiometry import Unit
from sar_yolo.raster.scene import open_scene

SEA = np.sqrt(np.random.default_rng(0).gamma(4.4, 1 / 4.4, (1700, 1900))).astype(np.float32)


def hot(values, step=0):
    return screen.candidates(values, screen.peaks(values, screen.CELL), step)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 32))
def test_peaks_equal_brute_force(height, width, side):
    values = SEA[:height, :width]
    expected = [
        [values[y : y + side, x : x + side].max() for x in range(0, width, side)] for y in range(0, height, side)
    ]
    assert screen.peaks(values, side).tolist() == expected


def test_speckle_under_a_ramp_and_beside_fill_is_passed_over():
    values = SEA * np.linspace(130, 60, 1900, dtype=np.float32)
    values[:, :333] = 0
    assert hot(values).mean() < 0.002
    assert hot(values.astype(np.uint16)).mean() < 0.002


@given(st.integers(0, 296), st.integers(0, 396), st.sampled_from([(1, 4.0), (3, 3.0), (40, 2.0)]), st.integers(-4, 4))
def test_a_faint_ship_is_a_candidate_anywhere_at_any_gain(y, x, ship, exponent):
    values, (side, contrast) = SEA[:340, :440].copy(), ship
    values[y : y + side, x : x + side] = contrast
    cells = np.argwhere(hot(values * np.float32(10.0**exponent))) * screen.CELL
    assert len(cells)
    assert ((cells > np.subtract((y, x), screen.CELL)) & (cells < np.add((y, x), side))).all()


@given(st.integers(0, 10**6), st.floats(0.001, 0.05))
def test_windows_are_apart_and_hold_every_candidate_with_its_context(seed, share):
    tile, cells = Window(128, 256, 128 + 1500, 256 + 1010), np.random.default_rng(seed).random((32, 47)) < share
    windows = shapely.box(*np.reshape(screen.windows_around(cells, tile), (-1, 4)).T)
    assert shapely.area(windows).sum() == shapely.union_all(windows).area
    for row, col in np.argwhere(cells):
        wanted = shapely.box(*np.add(tile[:2] * 2, 32 * np.array([col - 2, row - 2, col + 3, row + 3])))
        assert shapely.covers(windows, wanted.intersection(shapely.box(*tile))).any()


class Counting(BlobRuntime):
    pixels = 0

    def __call__(self, images):
        self.pixels += images.size
        return super().__call__(images)


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from([Unit.AMPLITUDE, Unit.DB]), st.sampled_from([1, 4]))
def test_the_screen_finds_what_dense_does_in_a_fraction_of_the_pixels(seed, unit, batch):
    values, rng = SEA * 90, np.random.default_rng(seed)
    for x, y in [*rng.integers(1400, 1540, (2, 2)), *rng.integers(0, 1650, (4, 2))]:
        values[y : y + 9, x : x + 40] = 2000
    runtimes = Counting(), Counting()
    runtimes[0].batch = batch
    with open_scene(20 * np.log10(values) if unit is Unit.DB else values, Scaling(), unit=unit) as scene:
        screened, dense = (search(scene, runtimes[i], 0.5, dense=bool(i)).boxes for i in range(2))
    assert len(dense) >= 4
    assert np.array(sorted(screened.tolist())) == pytest.approx(np.array(sorted(dense.tolist())))
    assert runtimes[0].pixels < 0.15 * runtimes[1].pixels


def test_a_near_miss_in_a_small_window_gets_a_wider_look():
    class Wary(BlobRuntime):
        def __call__(self, images):
            return [
                rows * np.c_[[1, 1, 1, 1, 1 if images[0].size > 300**2 else 0.5]] for rows in super().__call__(images)
            ]

    values = SEA * 90
    values[700:709, 800:830] = 2000
    with open_scene(values, Scaling(), unit=Unit.AMPLITUDE) as scene:
        assert search(scene, Wary(), 0.5).boxes.tolist() == [[800, 700, 830, 709, 0.9, 0]]


def test_a_weak_box_on_part_of_a_sure_ship_gets_no_wider_look():
    class Echoing(Counting):
        def __call__(self, images):
            return [np.hstack([rows, rows * np.c_[[1, 1, 0.4, 1, 0.5]]]) for rows in super().__call__(images)]

    values, runtimes = SEA * 90, (Echoing(), Counting())
    values[700:709, 800:830] = 2000
    with open_scene(values, Scaling(), unit=Unit.AMPLITUDE) as scene:
        for runtime in runtimes:
            assert search(scene, runtime, 0.5).boxes.tolist() == [[800, 700, 830, 709, 0.9, 0]]
    assert runtimes[0].pixels == runtimes[1].pixels
