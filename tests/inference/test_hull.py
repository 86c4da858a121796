import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sar_yolo.card import Scaling
from sar_yolo.inference.hull import chip_window, measure_hull
from sar_yolo.raster.radiometry import Unit
from sar_yolo.raster.scene import Window, open_scene


def north_up(x, y=None):
    return np.diag([x, -(y or x)]).astype(float)


def picture(length, width, axis, metres, *, seed=0, cross=0, beside=None, resolution=2):
    """Amplitude of a ship through a radar's band limit, and its true box. The ship is 23 dB above the sea.

    `cross` is the amplitude of a reflector near the stern over the hull's. `beside` is a `ship` or a `quay`.
    """
    rng = np.random.default_rng(seed)
    along, across = (np.array([np.sin(angle), np.cos(angle)]) for angle in np.radians([axis, axis + 90]))
    corners = [np.linalg.solve(metres, along * length / 2 + side * across * width / 2) for side in (-1, 1)]
    half = np.abs(corners).max(axis=0)
    cols, rows = (2 * (1.3 * half + 16)).astype(int)
    fine = 4 if half.max() < 20 else 1
    ground = (np.stack(np.meshgrid(np.arange(cols * fine), np.arange(rows * fine)), -1) + 0.5) / fine
    ground = (ground - (cols / 2, rows / 2)) @ metres.T
    u, v = ground @ along, ground @ across
    sigma = np.where((abs(u) < length / 2) & (abs(v) < width / 2), 14.0, 1)
    if beside == "ship":
        sigma[(abs(u - length / 4) < length / 2) & (abs(v - 2.5 * width) < width / 2)] = 20
    if beside == "quay":
        sigma[v > width / 2] = 5
    fx, fy = (np.fft.fftfreq(size * fine, 1 / fine) * resolution for size in (cols, rows))
    hamming = np.outer(*((abs(f) < 0.5) * (0.75 + 0.25 * np.cos(2 * np.pi * f)) for f in (fy, fx)))
    echo = sigma * (rng.standard_normal((4, *u.shape)) + 1j * rng.standard_normal((4, *u.shape)))
    echo.reshape(4, -1)[:, np.hypot(u + 0.4 * length, v).argmin()] += cross * 20 * fine * resolution
    power = (abs(np.fft.ifft2(np.fft.fft2(echo) * hamming)) ** 2).mean(axis=0)
    amplitude = np.sqrt(power.reshape(rows, fine, cols, fine).mean(axis=(1, 3)))
    return amplitude.astype(np.float32), np.concatenate([-half, half]) + (cols / 2, rows / 2) * 2


def measure(amplitude, box, metres):
    x0, y0, x1, y1 = chip_window(box, amplitude.shape)
    return measure_hull(amplitude[y0:y1, x0:x1], box - (x0, y0, x0, y0), metres)


def turn(a, b):
    return abs((a - b + 90) % 180 - 90)


LOOSE = np.array([-2, -2, 2, 2])


@pytest.mark.parametrize("axis", [0, 37, 90, 150])
@pytest.mark.parametrize(
    ("length", "width", "pixel", "options", "tolerance"),
    [
        (200, 32, (10,), {}, 15),
        (200, 32, (10,), {"cross": 20}, 15),
        (200, 32, (10,), {"beside": "ship"}, 20),
        (200, 32, (10,), {"beside": "quay"}, 30),
        (200, 45, (3,), {"cross": 30}, 10),
        (200, 45, (3,), {"beside": "quay"}, 12),
        (40, 12, (0.5,), {"cross": 100}, 4),
        (300, 45, (40,), {"resolution": 1}, 40),
        (200, 32, (3.5, 14), {"resolution": 1.3}, 20),
    ],
)
def test_a_hull_of_known_size(length, width, pixel, options, tolerance, axis):
    metres = north_up(*pixel)
    amplitude, box = picture(length, width, axis, metres, **options)
    hull = measure(amplitude, box + LOOSE, metres)
    assert hull.length_m == pytest.approx(length, abs=tolerance)
    assert hull.width_m == pytest.approx(width, rel=0.3)
    assert turn(hull.axis_deg, axis) < 5


@given(st.floats(0, 180), st.floats(0, 360), st.sampled_from([-1, 1]), st.integers(-1, 3), st.integers(-20, 20))
def test_any_grid_gain_and_box(axis, heading, mirror, slack, decades):
    cos, sin = np.cos(np.radians(heading)), np.sin(np.radians(heading))
    metres = np.array([[cos, -sin], [sin, cos]]) @ np.diag([4, 5 * mirror])
    amplitude, box = picture(240, 40, axis, metres)
    hull = measure(amplitude * np.float32(10.0**decades), box + slack * LOOSE / 2, metres)
    assert hull.length_m == pytest.approx(240, abs=12)
    assert 0 <= hull.axis_deg < 180
    assert turn(hull.axis_deg, axis) < 3


def test_a_saturated_display_image_beside_fill():
    amplitude, box = picture(200, 32, 60, north_up(3), cross=60)
    display = (30 * amplitude / np.median(amplitude)).clip(0, 255).round()
    display[:, : int(box[0]) - 1] = np.nan
    assert measure(display, box + LOOSE, north_up(3)) == pytest.approx((200, 32, 60), abs=6)


@pytest.mark.parametrize("value", [np.nan, 0, 7])
def test_nothing_to_measure(value):
    assert measure(np.full((30, 30), value, np.float32), np.array([10.0, 10, 20, 20]), north_up(10)) is None


@given(st.integers(1, 12), st.integers(1, 12), st.lists(st.floats(0, 14), min_size=4, max_size=4), st.integers(0, 99))
def test_scraps_give_a_sound_hull_or_none(height, width, corners, seed):
    rng = np.random.default_rng(seed)
    amplitude = np.where(rng.random((height, width)) < 0.2, np.nan, rng.lognormal(0, 2, (height, width)))
    hull = measure(amplitude, np.sort(np.reshape(corners, (2, 2)), axis=0).ravel(), north_up(10))
    assert hull is None or 0 < hull.width_m <= hull.length_m < 200


def test_real_ships_against_ais(real_data):
    """Through a box that knows nothing of the ship: the middle half of its chip."""
    errors = []
    for row in csv.DictReader((real_data / "opensarship/ships.csv").read_text().splitlines()):
        if row["scene"] in ("54D0", "84AB"):
            with open_scene(real_data / "opensarship" / row["chip"], Scaling(), 1, Unit.AMPLITUDE) as scene:
                chip = scene.amplitude(Window(0, 0, *scene.shape[::-1]))
            if hull := measure(chip, np.array([0.25, 0.25, 0.75, 0.75]) * len(chip), north_up(10)):
                dx, dy = (float(row[f"head_{key}"]) - float(row[f"tail_{key}"]) for key in ("col", "row"))
                marked = np.degrees(np.arctan2(dx, -dy))
                errors.append((abs(hull.length_m - float(row["ais_length_m"])), turn(hull.axis_deg, marked)))
    length, axis = np.transpose(errors)
    assert len(errors) >= 36
    assert length.mean() <= 22
    assert np.median(axis) <= 10
