"""The bundled model finds the same ships however a scene is stored or cut. Its ships are far above any threshold."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import centres, match

from sar_yolo import detect
from sar_yolo.inference.tiles import OVERLAP, TILE
from sar_yolo.raster.simulation import simulate

SEA = simulate(192, 256, 4, land=0)
FORMS = {"amplitude": lambda a: a, "power": np.square, "db": lambda a: 20 * np.log10(a), "complex": lambda a: a * 1j}


@pytest.fixture(scope="module")
def reference():
    found = detect(SEA.amplitude)
    assert match(found.boxes, centres(SEA.boxes), 3) == (4, 0)
    return found


@given(st.floats(-3, 1), st.sampled_from(list(FORMS)))
def test_gain_and_unit(reference, exponent, form):
    found = detect(FORMS[form](SEA.amplitude * np.float32(10**exponent)))
    order, expected = found.boxes[:, 0].argsort(), reference.boxes[:, 0].argsort()
    np.testing.assert_allclose(found.boxes[order], reference.boxes[expected], atol=0.5)
    np.testing.assert_allclose(found.scores[order], reference.scores[expected], atol=0.01)


@settings(max_examples=12)
@given(st.integers(TILE - OVERLAP - 256, TILE), st.integers(0, 63), st.booleans())
def test_tile_offset(along, across, upright):
    sea = 60 * np.sqrt(np.random.default_rng(0).gamma(4.4, 1 / 4.4, (256, TILE + 300)))
    sea[across : across + 192, along : along + 256] = SEA.amplitude
    ships = centres(SEA.boxes) + np.array([along, across])
    assert match(detect(sea.T if upright else sea).boxes, ships[:, ::-1] if upright else ships, 3) == (4, 0)
