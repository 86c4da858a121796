"""Scores `measure_hull` on OpenSARShip chips against AIS and the marked bow and stern.

python benchmarks/hull.py OPENSARSHIP [WEIGHTS]

The folder holds ships.csv and its chips. Boxes come from the detector, never from the marks.
"""

import csv
import sys
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import rasterio

import sar_yolo
from sar_yolo.inference.hull import chip_window, measure_hull

CALIBRATION = {"2D00", "E792"}  # the scenes that the constants were chosen on
METRES = np.diag([10.0, -10.0])
PAD = 64  # a chip is barely larger than its ship, so it is mirrored to give the detector some sea


def central_box(chip: np.ndarray, weights: str | None) -> np.ndarray | None:
    boxes = sar_yolo.detect(np.pad(chip, PAD, "reflect"), weights=weights, conf=0.01, unit="amplitude").boxes - PAD
    centre = np.divide(chip.shape[::-1], 2)
    return next((box for box in boxes if (box[:2] <= centre).all() and (box[2:] >= centre).all()), None)


def errors(chip: np.ndarray, row: dict[str, str], weights: str | None) -> list[float]:
    """Of length, width and axis, and the milliseconds taken. NaN where there is no box, hull or AIS."""
    if (box := central_box(chip, weights)) is None:
        return [np.nan] * 4
    start = time.process_time()
    x0, y0, x1, y1 = chip_window(box, chip.shape)
    length, width, axis = measure_hull(chip[y0:y1, x0:x1], box - (x0, y0, x0, y0), METRES) or [np.nan] * 3
    spent = 1000 * (time.process_time() - start)
    keys = "ais_length_m", "ais_width_m", "head_col", "head_row", "tail_col", "tail_row"
    ais_length, ais_width, *ends = (float(row[key] or "nan") for key in keys)
    marked = np.degrees(np.arctan2(*METRES @ np.subtract(ends[:2], ends[2:])))
    return [abs(length - ais_length), abs(width - ais_width), abs((axis - marked + 90) % 180 - 90), spent]


def main(folder: str, weights: str | None = None) -> None:
    groups = defaultdict(list)
    for row in csv.DictReader(Path(folder, "ships.csv").read_text().splitlines()):
        with (
            warnings.catch_warnings(action="ignore"),
            rasterio.Env(),
            rasterio.open(Path(folder, row["chip"])) as chips,
        ):
            for band, chip in zip(row["bands"].split(), chips.read(), strict=True):
                use = "calibration" if row["scene"] in CALIBRATION else "held out"
                groups[use, row["scene"], band].append(errors(chip, row, weights))
    print("| Use | Scene | Band | Measured | Mean length error | Mean width error | Median axis error |")
    for key, rows in sorted(groups.items()):
        length, width, axis, _ = np.transpose(rows)
        figures = f"{np.nanmean(length):.1f} m", f"{np.nanmean(width):.1f} m", f"{np.nanmedian(axis):.1f}°"
        print("|", " | ".join([*key, f"{np.isfinite(axis).sum()} of {len(rows)}", *figures]), "|")
    print(f"{np.nanmedian(np.vstack(list(groups.values()))[:, 3]):.2f} ms a ship")


if __name__ == "__main__":
    main(*sys.argv[1:])
