import json
import os
import re
import shutil
import socket

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import put, scenes, voc_xml, write_dataset, write_raster

from sar_yolo.catalog import DATA
from sar_yolo.datasets.dataset import load_dataset
from sar_yolo.errors import DataError

CLASSES = ("boat", "ship")
FEW = list(scenes((("train", 4), ("test", 2)), CLASSES))
DOUBLING = f'<!ENTITY e0 "{"x" * 1000}">' + "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(30))


def few(root, form, **options):
    return write_dataset(root, form, FEW, CLASSES, **options)


def assert_holds(dataset, images=FEW):
    found = [(split, sample) for split in ("train", "test") for sample in dataset.splits[split]]
    assert [(split, sample.image.stem) for split, sample in found] == [image[:2] for image in images]
    for (_, sample), (*_, boxes, ids) in zip(found, images, strict=True):
        assert sample.boxes == pytest.approx(boxes, abs=1e-6)
        assert [dataset.names[index] for index in sample.classes] == [CLASSES[index] for index in ids]


@settings(max_examples=8)
@given(st.integers(0, 2**31), st.integers(0, 1))
def test_the_three_formats_agree_and_nothing_is_written(tmp_path_factory, seed, first_id):
    rng = np.random.default_rng(seed)
    images = [(*image[:3], image[3] + rng.uniform(-1, 1, image[3].shape), image[4]) for image in FEW]
    for form in ("voc", "coco", "yolo"):
        root = write_dataset(tmp_path_factory.mktemp(form), form, images, CLASSES, first_id)
        before = set(root.rglob("*"))
        assert_holds(load_dataset(root), images)
        assert set(root.rglob("*")) == before


@pytest.mark.parametrize("form", ["voc", "coco", "yolo"])
def test_files_as_windows_saves_them(tmp_path, form):
    for path in few(tmp_path, form).rglob("*.*"):
        if path.suffix != ".tif":
            text = re.sub(r"<(width|height)>\d+", r"<\1>0", path.read_text())
            text = text.replace("ship", "Ship ") if path.stem == "001" else text
            put(path, "\ufeff" + text.replace("\n", "\r\n\r\n"))
    assert_holds(load_dataset(tmp_path))


def test_roboflows_yolo_layout_and_a_download_script(tmp_path):
    few(tmp_path / "flat", "yolo")
    for split in ("train", "test"):
        for part in ("images", "labels"):
            shutil.copytree(tmp_path / "flat" / part / split, tmp_path / "set" / split / part)
    put(
        tmp_path / "set/data.yaml",
        "path: /on/another/machine\ntrain: ../train/images\ntest: ../test/images\nnames: {0: boat, 1: ship}\n"
        f"download: open('{tmp_path}/ran', 'w')\n",
    )
    assert_holds(load_dataset(tmp_path / "set"))
    assert_holds(load_dataset(tmp_path / "set/data.yaml"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("form", "entry"),
    [("yolo", "images/{}"), ("coco", "annotations/instances_{}2017.json"), ("voc", "ImageSets/Main/{}.txt")],
)
def test_a_yaml_apart_from_its_data(tmp_path, form, entry):
    root = few(tmp_path / "set", form)
    splits = f"train: {root}/{entry.format('train')}\ntest: ../set/{entry.format('test')}\n"
    put(tmp_path / "cfg/a.yaml", f"{splits}names: [boat, ship]\n")
    assert_holds(load_dataset(tmp_path / "cfg/a.yaml"))


def test_names_that_recur_in_each_split(tmp_path):
    images = [(split, f"{index % 4}", *rest) for index, (split, _, *rest) in enumerate(FEW)]
    for form in ("coco", "yolo"):
        dataset = load_dataset(write_dataset(tmp_path / form, form, images, CLASSES))
        assert_holds(dataset, images)
        assert {sample.image.parent.name for sample in dataset.splits["test"]} == {"test"}


def test_copies_with_boxes_drawn_in_are_passed_over(tmp_path):
    few(tmp_path, "voc")
    for copy in ("JPEGImages_BBox_GT", "JPEGImages_test_BBox_GT"):
        shutil.copytree(tmp_path / "JPEGImages", tmp_path / copy)
    assert {sample.image.parent.name for sample in load_dataset(tmp_path).splits["test"]} == {"JPEGImages"}


def test_an_image_without_a_label_file_is_background(tmp_path):
    (few(tmp_path, "yolo") / "labels/train/004.txt").unlink()
    assert_holds(load_dataset(tmp_path))


@pytest.mark.parametrize(
    ("form", "image", "named"),
    [("voc", "JPEGImages", "002"), ("coco", "images/train", "002.tif"), ("yolo", "images/train", "002.txt")],
)
def test_a_missing_image_is_named(tmp_path, form, image, named):
    (few(tmp_path, form) / image / "002.tif").unlink()
    with pytest.raises(DataError, match=f"{named}.* missing"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("form", "file", "content", "cause"),
    [
        ("yolo", "labels/train/001.txt", "7 0.5 0.5 0.1 0.1", "line 1: unknown class 7"),
        ("yolo", "labels/train/001.txt", "0 50 50 10 10", "outside the 192 × 128 image"),
        ("yolo", "labels/train/001.txt", "\n0 0,5 0,5 0,1 0,1", "line 2: expected numbers"),
        ("yolo", "labels/train/001.txt", "0 nan 0.5 0.1 0.1", "not numbers"),
        ("voc", "Annotations/001.xml", voc_xml([(200, 5, 220, 9)], ["ship"]), "outside the 192 × 128 image"),
        ("voc", "Annotations/001.xml", voc_xml([(20, 5, 10, 9)], ["ship"]), "swapped"),
        ("voc", "Annotations/001.xml", "<annotation><object>", "not valid XML"),
        ("coco", "annotations/instances_train2017.json", '{"images": [{"file_name": "001.t', "not valid JSON"),
        ("coco", "annotations/instances_train2017.json", "", "not valid JSON"),
        ("coco", "annotations/instances_train2017.json", "[" * 20_000, "nested past the limit"),
        ("voc", "Annotations/001.xml", "<a>" * 101 + "</a>" * 101, "nested past the limit of 100"),
        ("voc", "Annotations/001.xml", f"<!DOCTYPE annotation [{DOUBLING}]><annotation>&e30;</annotation>", "entities"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_labels_name_their_file(tmp_path, form, file, content, cause):
    put(few(tmp_path, form) / file, content)
    with pytest.raises(DataError, match=f"{file}.*{cause}"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("annotations", {"category_id": 9}, "005.tif has the unlisted category id 9"),
        ("annotations", {"category_id": float("inf")}, "not COCO detection labels"),
        ("annotations", {"bbox": [None, 1, 2, 3]}, r'.*"image_id": 0, .*"bbox": \[null, 1, 2, 3\]'),
        ("categories", {"name": None}, "the category with id 1 has no name"),
    ],
)
def test_a_bad_coco_entry_is_named(tmp_path, part, change, message):
    path = few(tmp_path, "coco") / "annotations/instances_test2017.json"
    content = json.loads(path.read_text())
    content[part][0] |= change
    put(path, json.dumps(content))
    with pytest.raises(DataError, match=f"test2017.json: {message}"):
        load_dataset(tmp_path)


def test_a_label_file_that_is_too_long_or_endless_is_not_read(tmp_path):
    path = few(tmp_path, "yolo") / "labels/train/001.txt"
    os.truncate(path, 2**30 + 1)
    with pytest.raises(DataError, match=r"001\.txt: larger than the limit of 1 GB"):
        load_dataset(tmp_path)
    path.unlink()
    os.mkfifo(path)
    with pytest.raises(DataError, match=r"001\.txt: not a plain file"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("data.yaml", "path: URL\ndownload: URL/a.zip"),
        ("data.yaml", "path: ~nobody-here/data"),
        ("data.yaml", "train: [URL/a.json, /vsicurl/URL/a.tif]"),
        ("ImageSets/Main/train.txt", "/vsicurl/URL/a.tif"),
        ("Annotations/001.xml", '<!DOCTYPE annotation [<!ENTITY e SYSTEM "URL/a">]><annotation>&e;</annotation>'),
    ],
)
def test_data_that_is_elsewhere_is_not_fetched(tmp_path, file, content):
    with socket.create_server(("127.0.0.1", 0)) as server:
        put(few(tmp_path, "voc") / file, content.replace("URL", f"http://127.0.0.1:{server.getsockname()[1]}"))
        with pytest.raises(DataError, match=r"missing|declares XML entities"):
            load_dataset(tmp_path)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_stray_voc_class_is_named(tmp_path, caplog):
    put(write_dataset(tmp_path, "voc") / "Annotations/003.xml", voc_xml([(1, 1, 9, 9)], ["rig"]))
    assert load_dataset(tmp_path).names == ("rig", "ship")
    assert "003.xml: the class 'rig' is in only 1 of the images" in caplog.text
    put(tmp_path / "Annotations/003.xml", voc_xml([(1, 1, 9, 9)], ["shpi"]))
    with pytest.raises(DataError, match=r"003.xml: the class 'shpi' .*correct it to 'ship'"):
        load_dataset(tmp_path)
    put(tmp_path / "data.yaml", "names: [ship]")
    with pytest.raises(DataError, match=r"003.xml.*unknown class 'shpi'; did you mean ship"):
        load_dataset(tmp_path)


def test_a_box_over_the_edge_is_clipped_and_named(tmp_path, caplog):
    write_raster(tmp_path / "a.tif", FEW[0][2])
    put(tmp_path / "a.xml", voc_xml([(180, 5, 220, 9)], ["ship"]))
    assert load_dataset(tmp_path).splits["train"][0].boxes.tolist() == [[180, 5, 192, 9]]
    assert "a.xml: a.tif has a box (180, 5, 220, 9) partly outside" in caplog.text


@pytest.mark.parametrize("name", sorted(path.name for path in DATA.glob("*.yaml")))
def test_a_bundled_data_yaml_says_where_to_put_the_data(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DataError, match=r"its folder datasets/\S+ is missing"):
        load_dataset(name)


def test_the_published_counts(real_data):
    ssdd, hrsid = (load_dataset(real_data / name).splits for name in ("ssdd", "hrsid"))
    assert {name: len(part) for name, part in ssdd.items()} == {
        "train": 928, "test": 232, "test_inshore": 46, "test_offshore": 186,
    }  # fmt: skip
    assert sum(len(sample.boxes) for sample in ssdd["train"] + ssdd["test"]) == 2587
    assert sum(len(sample.boxes) for sample in hrsid["train"] + hrsid["test"]) == 1233


def test_a_missing_image_is_not_replaced_by_its_namesake_in_another_split(tmp_path):
    (few(tmp_path, "coco") / "images/train/002.tif").rename(tmp_path / "images/test/002.tif")
    with pytest.raises(DataError, match=r"its image 002\.tif is missing"):
        load_dataset(tmp_path)


def test_other_files_in_the_folder_change_nothing(tmp_path):
    few(tmp_path, "yolo")
    shutil.copytree(tmp_path / "images", tmp_path / "vis")
    for name in ("runs/val/pr_curve.png", "mine/args.yaml", "mine/val/a.png", "meta.yaml", "test_notes.txt"):
        put(tmp_path / name, "")
    dataset = load_dataset(tmp_path)
    assert_holds(dataset)
    assert {sample.image.parts[-3] for split in dataset.splits.values() for sample in split} == {"images"}


def test_labels_that_are_not_used_are_named(tmp_path, caplog):
    few(tmp_path, "yolo")
    for part in ("images", "labels"):
        (tmp_path / part / "test").rename(tmp_path / part / "holdout")
    assert list(load_dataset(tmp_path).splits) == ["train"]
    assert "2 label files belong to no split" in caplog.text


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [("data.yaml", "vall: images/test", "did you mean val"), ("labels/test/classes.txt", "ship\nboat", "differ")],
)
def test_an_ambiguous_description_is_refused(tmp_path, file, content, message):
    put(few(tmp_path, "yolo") / file, content)
    with pytest.raises(DataError, match=message):
        load_dataset(tmp_path)


def test_voc_in_the_encoding_that_it_declares(tmp_path):
    write_raster(tmp_path / "a.tif", FEW[0][2])
    (tmp_path / "a.xml").write_bytes(
        f'<?xml version="1.0" encoding="GBK"?>{voc_xml([(1, 1, 9, 9)], ["船"])}'.encode("gbk")
    )
    assert load_dataset(tmp_path).names == ("船",)
