"""Fine-tunes on a small set with other classes, and trains from scratch on it for the same time.

python benchmarks/finetune.py OPENSARSHIP [--minutes 1] [--weights W]

The classes are the chips' ship types. A box spans the marked bow and stern, and a margin. One scene is the test.
"""

import argparse
import csv
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import rasterio

from sar_yolo import SARYOLO

TEST_SCENE = "E792"
CLASSES = ("Cargo", "Tanker")
MARGIN = 2  # pixels


def write_dataset(source: Path, folder: Path) -> None:
    for row in csv.DictReader((source / "ships.csv").read_text().splitlines()):
        chip = source / row["chip"]
        if (kind := chip.name.split("_")[1]) not in CLASSES:
            continue
        with warnings.catch_warnings(action="ignore"), rasterio.open(chip) as raster:
            size = raster.shape[::-1]
        ends = np.array([[float(row[f"{end}_{axis}"]) for axis in ("col", "row")] for end in ("head", "tail")])
        box = [*(ends.mean(axis=0) + 0.5) / size, *(np.ptp(ends, axis=0) + 1 + 2 * MARGIN) / size]
        images, labels = (
            folder / part / ("test" if row["scene"] == TEST_SCENE else "train") for part in ("images", "labels")
        )
        for part in (images, labels):
            part.mkdir(parents=True, exist_ok=True)
        shutil.copy(chip, images)
        (labels / f"{chip.stem}.txt").write_text(" ".join(map(str, [CLASSES.index(kind), *box])))
    (folder / "data.yaml").write_text(f"names: [{', '.join(CLASSES)}]\nunit: amplitude\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--weights", default="sar-yolo-n.pt")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        write_dataset(args.source, data := Path(scratch, "data"))
        for name, start in (("From scratch", "sar-yolo-n"), ("Fine-tuned", args.weights)):
            model = SARYOLO(start)
            model.train(data, out=Path(scratch, name), time=args.minutes / 60, imgsz=64, verbose=False)
            box = model.val(data, split="test", plot=Path(scratch, name, "test.png")).box
            print(f"{name}: AP50 {100 * box.map50:.1f}, AP50:95 {100 * box.map:.1f}")


if __name__ == "__main__":
    main()
