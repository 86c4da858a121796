import numpy as np
import pytest
from support import put, room_for, scaled, scenes, write_dataset

from sar_yolo.card import Scaling
from sar_yolo.datasets import pixels
from sar_yolo.datasets.dataset import load_dataset
from sar_yolo.datasets.splits import prepare_training, splits_to_score
from sar_yolo.errors import DataError, OutputError


def prepared(*roots):
    return prepare_training([load_dataset(root) for root in roots], Scaling())


def stems(items):
    return sorted(item.sample.image.stem for item in items)


def test_validation_is_carved_from_train_the_same_in_every_format(tmp_path, voc):
    first, second = prepared(voc), prepared(write_dataset(tmp_path, "coco"))
    assert len(first.val) == 2
    assert stems(first.val) == stems(second.val)
    assert stems(first.train + first.val) == [f"{number:03}" for number in range(1, 25)]
    assert [sample.image.stem for sample in splits_to_score(load_dataset(voc), ["val"])["val"]] == stems(first.val)


@pytest.mark.parametrize("val", ["images/test", "images/train"])
def test_a_val_that_is_another_split_picks_no_checkpoint(tmp_path, voc, val):
    put(write_dataset(tmp_path, "yolo") / "data.yaml", f"train: images/train\nval: {val}\ntest: images/test\n")
    assert stems(prepared(tmp_path).val) == stems(prepared(voc).val)


def test_a_copy_of_a_test_image_is_reported_and_left_out(tmp_path, caplog):
    images = list(scenes())
    data = prepared(write_dataset(tmp_path, "voc", [*images, ("train", "copy", *images[-2][2:])]))
    assert "copy" not in stems(data.train + data.val)
    assert "copies of test images, and are left out of training: copy.tif" in caplog.text


@pytest.mark.parametrize("limit", [0, 1 << 30])
def test_16_bit_images_are_scaled_as_predict_scales_them(voc, monkeypatch, limit):
    monkeypatch.setattr(pixels, "MAX_BYTES_IN_MEMORY", limit)
    for item in prepared(voc).train:
        assert np.array_equal(item.pixels, scaled(item.sample.image))
        assert np.quantile(item.pixels, 0.25) == pytest.approx(15, abs=1)


def test_several_data_sets_share_their_classes(tmp_path, voc):
    classes = ("rig", "Ship")
    images = [(split, f"b{name}", image[::-1], *rest) for split, name, image, *rest in scenes(classes=classes)]
    data = prepared(voc, write_dataset(tmp_path, "coco", images, classes))
    assert [name.lower() for name in data.names] == ["ship", "rig"]
    assert len(data.train + data.val) == 48
    assert {tuple(item.sample.classes) for item in data.train} == {(), (0, 0, 0), (1, 0, 1)}


def test_a_misspelt_split(voc):
    with pytest.raises(DataError, match="no split 'tset'; did you mean test"):
        splits_to_score(load_dataset(voc), ["tset"])


def test_ssdds_twelve_leaked_images(real_data, caplog):
    data = prepared(real_data / "ssdd")
    assert "12 images are copies of test images" in caplog.text
    tests = (real_data / "ssdd/ImageSets/Main/test.txt").read_text().split()
    contents = {(real_data / f"ssdd/JPEGImages/{name}.jpg").read_bytes() for name in tests}
    assert not any(item.sample.image.read_bytes() in contents for item in data.train + data.val)


def test_images_that_the_disk_cannot_hold_are_refused(voc, monkeypatch):
    monkeypatch.setattr(pixels, "MAX_BYTES_IN_MEMORY", 0)
    with room_for(500_000), pytest.raises(OutputError, match=r"cannot hold .* of training images: File too large"):
        prepared(voc)
