"""Counts the ships that `--dense` finds and the screen loses.

python benchmarks/screen.py SCENE.tif... DATA...

A scene needs a CSV beside it with its ships' x and y. A data set's images are laid into one large scene, with black
between them.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

import sar_yolo
from sar_yolo.card import Scaling
from sar_yolo.datasets.dataset import load_dataset
from sar_yolo.datasets.pixels import load_pixels
from sar_yolo.datasets.splits import splits_to_score
from sar_yolo.inference.boxes import centres

NEAR, WIDTH = 12, 8000


def laid_out(data: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    """The images in rows, and the centres of their ships."""
    items = load_pixels(splits_to_score(load_dataset(data), [split])[split], Scaling())
    corners, x, y, bottom = [], 0, 0, 0
    for height, width in (item.pixels.shape for item in items):
        x, y = (0, bottom + 37) if x + width > WIDTH else (x, y)
        corners.append((x, y))
        x, bottom = x + width + 37, max(bottom, y + height)
    scene, ships = np.zeros((bottom, WIDTH), np.uint8), []
    for (x, y), item in zip(corners, items, strict=True):
        scene[y : y + item.pixels.shape[0], x : x + item.pixels.shape[1]] = item.pixels
        ships.append(centres(item.sample.boxes) + np.array([x, y]))
    return scene, np.concatenate(ships)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("inputs", type=Path, nargs="+")
    parser.add_argument("--split", default="test")
    parser.add_argument("--weights")
    args = parser.parse_args()
    print("| Scene | Ships | Found by `--dense` | Of those, lost | Found only with the screen |\n|---|--:|--:|--:|--:|")
    for path in args.inputs:
        if path.is_dir():
            source, ships = laid_out(path, args.split)
        else:
            with path.with_suffix(".csv").open() as file:
                source, ships = path, np.array([[float(row["x"]), float(row["y"])] for row in csv.DictReader(file)])
        results = (sar_yolo.detect(source, weights=args.weights, dense=dense).boxes for dense in (True, False))
        dense, screened = (
            (np.linalg.norm(centres(boxes) - ships[:, None], axis=-1) <= NEAR).any(axis=1) for boxes in results
        )
        counts = len(ships), dense.sum(), (dense & ~screened).sum(), (screened & ~dense).sum()
        print(f"| {path.name} | {' | '.join(map(str, counts))} |", flush=True)


if __name__ == "__main__":
    main()
