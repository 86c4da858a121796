import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_iou, nms

from sar_yolo.inference.boxes import suppress, vote


@given(st.integers(0, 2**31), st.integers(0, 900), st.floats(0.1, 0.9))
def test_suppression_equals_torchvisions(seed, count, iou):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 200, (count, 2))
    boxes = np.column_stack([corners, corners + rng.uniform(2, 80, (count, 2)), rng.random(count), np.full(count, iou)])
    expected = nms(torch.from_numpy(boxes[:, :4]), torch.from_numpy(boxes[:, 4]), iou)
    assert np.array_equal(suppress(boxes), boxes[expected.numpy()])


@given(st.integers(0, 2**31), st.integers(1, 120))
def test_merging_equals_brute_force_when_each_box_has_its_own_tolerance(seed, count):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 40, (count, 2))
    sides, scores, tolerances = rng.uniform(20, 40, (count, 2)), rng.random(count), rng.uniform(0.3, 0.9, count)
    boxes = np.column_stack([corners, corners + sides, scores, np.zeros(count), tolerances])
    iou = box_iou(*[torch.from_numpy(boxes[:, :4])] * 2).numpy()
    kept = []
    for index in np.argsort(-scores):
        if all(iou[better, index] <= tolerances[better] for better in kept):
            kept.append(index)
    weights = scores * (iou[kept] > tolerances[kept, None].clip(0.7)) * (scores <= scores[kept, None])
    assert np.array_equal(suppress(boxes), boxes[kept])
    np.testing.assert_allclose(vote(boxes[kept], boxes)[:, :4], weights @ boxes[:, :4] / weights.sum(1, keepdims=True))


def test_70000_ships_each_seen_twice():
    corners = np.mgrid[:280, :250].reshape(2, -1).T * 30.0
    ships = np.column_stack([corners, corners + 20, np.full(70_000, 0.9), np.full(70_000, 0.5)])
    assert np.array_equal(suppress(np.vstack([ships + np.array([1, 1, 1, 1, -0.1, 0]), ships])), ships)


def test_a_box_moves_to_the_weighted_mean_of_those_that_coincide_with_it():
    best, second = [0, 0, 100, 20, 0.6, 0, 0.6], [4, 0, 108, 20, 0.2, 0, 0.6]
    neighbour, lone = [30, 0, 130, 20, 0.5, 0, 0.6], [500, 0, 510, 9, 0.01, 0, 0.6]
    voted = vote(np.array([best, neighbour, lone]), np.array([best, second, neighbour]))
    np.testing.assert_allclose(voted, [[1, 0, 102, 20, 0.6, 0, 0.6], neighbour, lone])
