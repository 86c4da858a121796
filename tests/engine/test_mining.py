import torch

from sar_yolo.engine.loader import EpochSampler


def epoch(sampler, number, score):
    sampler.set_epoch(number)
    keys = [key[:2] for key in sampler]
    places = torch.tensor([place for place, _ in keys])
    sampler.alarms.append((places, score(places)))
    return keys


def test_the_worst_places_get_one_more_look():
    sampler = EpochSampler(20, 4, 0, 1, mine=0.1)
    first, second, third = (epoch(sampler, number, lambda places: -(places - 7.2).abs()) for number in range(3))
    assert first == [(index, index) for index in range(20)]
    assert [look for _, look in second + third] == list(range(20, 60))
    assert sorted(place for place, look in second if place != look) == [7, 8]
    fresh = sorted(place for place, look in second if place == look)
    assert sorted(place for place, look in third if place != look) == fresh[:2]
