"""Writes the fixtures of the installed release's format into a new folder beside this file.

Run it once for each format, with the first release that has it: PYTHONPATH=tests python tests/stored/write.py
The files are never written again, since they stand for those that users keep.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml
from support import TINY, write_dataset, write_raster

from sar_yolo import SARYOLO, detect
from sar_yolo.card import FORMAT_VERSION
from sar_yolo.raster.simulation import simulate

STEM = [[-1, 1, "Conv", [8, 7, 4]], [-1, 1, "Conv", [8, 3, 2]], [-1, 1, "Residual", []]]
MODELS = {
    "light": TINY | {"backbone": STEM},
    "anchored": TINY
    | {
        "backbone": [*STEM, [-1, 1, "Attention", []]],
        "head": [[[-1], 1, "AnchorDetect", ["nc", {"coding": "yolov5", "objectness": "iou", "kernel": 3}]]],
        "anchors": [[8, 8, 24, 24]],
        "parts": {"assigner": "yolov5", "attention": "cbam", "nms": "adaptive", "fit_anchors": True},
    },
}

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format{FORMAT_VERSION}")
    folder.mkdir()
    pixels = simulate(96, 140, 3, 99, land=0).amplitude.astype(np.uint16)
    scene = write_raster(folder / "scene.tif", pixels, compress="deflate")
    with TemporaryDirectory() as scratch:
        data = write_dataset(Path(scratch, "data"), "voc", classes=("boat", "ship"))
        for name, spec in MODELS.items():
            Path(scratch, f"{name}.yaml").write_text(yaml.safe_dump(spec))
            model = SARYOLO(Path(scratch, f"{name}.yaml"))
            model.train(data, out=Path(scratch, name), epochs=15, plots=False, verbose=False)
            model.save(folder / f"{name}.pt")
            model.export(out=folder / f"{name}.onnx")
            found = detect(scene, weights=folder / f"{name}.pt")
            ships = {"labels": [s.label for s in found], "scores": found.scores.tolist(), "boxes": found.boxes.tolist()}
            (folder / f"{name}.json").write_text(json.dumps(ships) + "\n")
