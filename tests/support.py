"""Builders of the files that tests read, and stand-ins whose answers are known."""

import json
import resource
import warnings
from contextlib import contextmanager
from pathlib import Path
from xml.sax.saxutils import escape

import cv2
import numpy as np
import rasterio

from sar_yolo.card import Card, Scaling
from sar_yolo.raster.scene import open_scene, read_whole
from sar_yolo.raster.simulation import simulate

TINY = {
    "activation": "ReLU",
    "reg_max": 6,
    "backbone": [[-1, 1, "Conv", [16, 7, 4]], [-1, 1, "Conv", [24, 3, 2]], [-1, 1, "Residual", []]],
    "head": [[[-1], 1, "LightDetect", ["nc", 16]]],
    "recipe": {"imgsz": 64, "batch": 8, "lr0": 0.01, "workers": 0},
}


def write_raster(path, bands, descriptions=None, **profile):
    stack = np.asarray(bands).reshape(-1, *np.shape(bands)[-2:])
    count, height, width = stack.shape
    profile = {"driver": "GTiff", "dtype": stack.dtype.name, **profile}
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", width=width, height=height, count=count, **profile) as dataset,
    ):
        dataset.write(stack)
        if descriptions:
            dataset.descriptions = descriptions
    return path


def scaled(source, **options):
    with open_scene(source, Scaling(), **options) as scene:
        return read_whole(scene)


def centres(boxes):
    return (boxes[:, :2] + boxes[:, 2:4]) / 2


def match(boxes, points, radius):
    """How many of `points` have a box's centre within `radius`, and how many boxes are left over."""
    distances = np.linalg.norm(centres(boxes)[:, None] - points, axis=-1)
    found = int((distances <= radius).any(axis=0).sum())
    return found, len(boxes) - found


class BlobRuntime:
    """A perfect detector of white blobs, with the contract of a network."""

    batch = 1

    def __init__(self, **card):
        self.card = Card(("ship",), **card)

    def __call__(self, images):
        found = [cv2.connectedComponentsWithStats((x[0] > 0.5).astype(np.uint8))[2][1:, :4] for x in images]
        return [np.column_stack([s[:, :2] + s[:, 2:] / 2, s[:, 2:], np.full(len(s), 0.9)]).T for s in found]


def scenes(splits=(("train", 24), ("test", 6)), classes=("ship",)):
    """(split, name, uint16 pixels, boxes, class ids) of simulated images. Each split's last one has no ships."""
    seed = 0
    for split, count in splits:
        for index in range(count):
            seed += 1
            scene = simulate(128, 192, 0 if index == count - 1 else 3, seed, land=0)
            yield (
                split,
                f"{seed:03}",
                scene.amplitude.astype(np.uint16),
                scene.boxes,
                np.arange(len(scene.boxes)) % len(classes),
            )


def voc_xml(boxes, names, size=(192, 128)):
    objects = "".join(
        f"<object><name>{escape(name)}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
        for (x0, y0, x1, y1), name in zip(boxes, names, strict=True)
    )
    return f"<annotation>\n<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{objects}</annotation>\n"


def put(path, text, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode, encoding="utf-8", newline="") as file:
        file.write(text)


@contextmanager
def room_for(size):
    """No file grows past `size` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def write_dataset(root, form, images=None, classes=("ship",), first_id=1):
    """One data set as `voc`, `coco` or `yolo`."""
    root = Path(root)
    coco = {}
    for split, name, pixels, boxes, ids in images or scenes(classes=classes):
        height, width = pixels.shape
        write_raster(root / ("JPEGImages" if form == "voc" else f"images/{split}") / f"{name}.tif", pixels)
        if form == "voc":
            put(root / f"Annotations/{name}.xml", voc_xml(boxes, [classes[i] for i in ids], (width, height)))
            put(root / f"ImageSets/Main/{split}.txt", f"{name}\n", "a")
        elif form == "yolo":
            rows = np.column_stack([centres(boxes), boxes[:, 2:] - boxes[:, :2]]) / ([width, height] * 2)
            lines = [f"{i} {' '.join(map(str, row))}\n" for i, row in zip(ids, rows, strict=True)]
            put(root / f"labels/{split}/{name}.txt", "".join(lines))
            put(root / "classes.txt", "\n".join(classes))
        else:
            categories = [{"id": first_id + i, "name": label} for i, label in enumerate(classes)]
            entry = coco.setdefault(split, {"images": [], "annotations": [], "categories": categories})
            number = len(entry["images"])
            entry["images"].append({"id": number, "file_name": f"{name}.tif", "width": width, "height": height})
            entry["annotations"] += [
                {"image_id": number, "category_id": first_id + int(i), "bbox": [x0, y0, x1 - x0, y1 - y0]}
                for (x0, y0, x1, y1), i in zip(boxes, ids, strict=True)
            ]
    for split, entry in coco.items():
        put(root / f"annotations/instances_{split}2017.json", json.dumps(entry))
    return root
