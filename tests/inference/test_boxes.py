import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import nms

from sar_yolo.inference.boxes import suppress, vote


@given(st.integers(0, 2**31), st.integers(0, 900), st.floats(0.1, 0.9))
def test_suppression_equals_torchvisions(seed, count, iou):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 200, (count, 2))
    boxes = np.column_stack([corners, corners + rng.uniform(2, 80, (count, 2)), rng.random(count), np.full(count, iou)])
    expected = nms(torch.from_numpy(boxes[:, :4]), torch.from_numpy(boxes[:, 4]), iou)
    assert np.array_equal(suppress(boxes), boxes[expected.numpy()])


def test_70000_ships_each_seen_twice():
    corners = np.mgrid[:280, :250].reshape(2, -1).T * 30.0
    ships = np.column_stack([corners, corners + 20, np.full(70_000, 0.9), np.full(70_000, 0.5)])
    assert np.array_equal(suppress(np.vstack([ships + np.array([1, 1, 1, 1, -0.1, 0]), ships])), ships)


def test_a_box_moves_to_the_weighted_mean_of_those_that_coincide_with_it():
    best, second = [0, 0, 100, 20, 0.6, 0, 0.6], [4, 0, 108, 20, 0.2, 0, 0.6]
    neighbour, lone = [30, 0, 130, 20, 0.5, 0, 0.6], [500, 0, 510, 9, 0.01, 0, 0.6]
    voted = vote(np.array([best, neighbour, lone]), np.array([best, second, neighbour]))
    np.testing.assert_allclose(voted, [[1, 0, 102, 20, 0.6, 0, 0.6], neighbour, lone])
