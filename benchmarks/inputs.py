"""Writes the inputs of `commands.py` into the current folder. The peers get pixels that are already scaled to 8 bits.

python benchmarks/inputs.py DATA [SCENE]
"""

import csv
import itertools
import json
import shutil
import sys
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import yaml

import sar_yolo.nn  # noqa: F401  # which turns Ultralytics' use of the network off
from sar_yolo.card import Scaling
from sar_yolo.datasets.dataset import load_dataset
from sar_yolo.datasets.splits import train_and_val
from sar_yolo.raster.planes import cut
from sar_yolo.raster.scene import open_scene
from sar_yolo.raster.simulation import Simulation, simulate

CHIPS = 1000


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def scale_for_peer(source: Path, target: str) -> None:
    with open_scene(source, Scaling()) as scene:
        pixels = np.empty(scene.shape, np.uint8)
        for window in cut(scene.windows[0], 2048):
            pixels[window.y0 : window.y1, window.x0 : window.x1] = scene.read(window)
    cv2.imwrite(target, pixels, [cv2.IMWRITE_TIFF_COMPRESSION, 1])


def main(data: str, scene: str | None = None) -> None:
    from ultralytics import YOLO

    YOLO("yolo11n.yaml").save("yolo11n.pt")
    shutil.copy(
        str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"), "Ultralytics/Arial.ttf"
    )  # or it is fetched

    tile = simulate(1000, 1000, 20, seed=1)
    Path("tile.tif").write_bytes(tile.to_geotiff())
    truth = {"tile.tif": centres(tile.boxes).tolist()}
    if scene:
        Path("scene.tif").symlink_to(scene)
        with Path(scene).with_suffix(".csv").open() as file:
            truth["scene.tif"] = [[float(row["x"]), float(row["y"])] for row in csv.DictReader(file)]
    else:
        Path("scene.tif").write_bytes(Simulation(np.tile(tile.amplitude, (5, 8)), tile.boxes).to_geotiff())
        corners = 1000 * np.array(list(itertools.product(range(8), range(5))))
        truth["scene.tif"] = (corners[:, None] + centres(tile.boxes)).reshape(-1, 2).tolist()
    for name in ("tile", "scene"):
        scale_for_peer(Path(f"{name}.tif"), f"{name}8.tif")

    dataset = load_dataset(data)
    splits = dict(zip(("train", "val"), train_and_val(dataset), strict=True), test=dataset.splits["test"])
    for split, samples in splits.items():
        for folder in ("images", "labels"):
            Path(folder, split).mkdir(parents=True)
        for sample in samples:
            shutil.copy(sample.image, f"images/{split}")
            boxes = sample.boxes / (sample.shape[::-1] * 2)
            rows = np.column_stack([sample.classes, centres(boxes), boxes[:, 2:] - boxes[:, :2]])
            np.savetxt(f"labels/{split}/{sample.image.stem}.txt", rows, "%g")
    layout = {"path": str(Path.cwd()), "names": ["ship"]} | {split: f"images/{split}" for split in splits}
    Path("data.yaml").write_text(yaml.safe_dump(layout))

    Path("chips").mkdir()
    for number, sample in zip(range(CHIPS), itertools.cycle(splits["test"]), strict=False):
        name = f"chips/{number:04}{sample.image.suffix}"
        shutil.copy(sample.image, name)
        truth[name] = centres(sample.boxes).tolist()
    Path("truth.json").write_text(json.dumps(truth))


if __name__ == "__main__":
    main(*sys.argv[1:])
