"""Scores a model on a composite swath: recall by ship length and contrast, and false alarms at sea and on land.

python benchmarks/swath.py SWATH.tif --land-from COLUMN [--weights W] [--chips PREFIX]

A CSV beside the swath has each ship's x, y, ais_length_m, the name of its chip, and the radius that the chip covers.
"""

import argparse
import csv
from itertools import pairwise
from pathlib import Path

import numpy as np

import sar_yolo
from sar_yolo.card import Scaling
from sar_yolo.inference.boxes import centres
from sar_yolo.inference.hull import window_around
from sar_yolo.raster.scene import open_scene

NEAR = 12
LENGTHS, CONTRASTS = (0, 100, 150, 200, np.inf), (0, 5, 7, 10, 20, np.inf)


def contrasts(swath: Path, ships: np.ndarray) -> np.ndarray:
    """Each ship's brightest amplitude, over the median around it."""
    with open_scene(swath, Scaling()) as scene:

        def around(centre: np.ndarray, margin: int) -> np.ndarray:
            return scene.amplitude(window_around(np.tile(centre, 2), margin, scene.shape))

        return np.array([np.nanmax(around(centre, NEAR)) / np.nanmedian(around(centre, 64)) for centre in ships])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("swath", type=Path)
    parser.add_argument("--land-from", type=int, required=True, help="the first column of land")
    parser.add_argument("--weights")
    parser.add_argument("--chips", default="", help="also give the recall of the chips whose name holds this")
    args = parser.parse_args()
    with args.swath.with_suffix(".csv").open() as file:
        ships = list(csv.DictReader(file))
    table = np.array([[float(ship[key] or "nan") for key in ("x", "y", "radius", "ais_length_m")] for ship in ships])

    spots = centres(sar_yolo.detect(args.swath, weights=args.weights).boxes)
    distances = np.linalg.norm(spots - table[:, None, :2], axis=-1)
    found, alarms = (distances <= NEAR).any(axis=1), spots[(distances > table[:, 2:3]).all(axis=0)]
    ashore = np.count_nonzero(alarms[:, 0] >= args.land_from)
    print(f"{found.sum()} of {len(found)} found; false alarms: {len(alarms) - ashore} at sea, {ashore} on land")
    print(f"Other boxes inside the chips, whose neighbours have no labels: {len(spots) - len(alarms) - found.sum()}")
    if args.chips:
        chosen = found[[args.chips in ship["chip"] for ship in ships]]
        print(f"{args.chips}: {chosen.sum()} of {len(chosen)}")
    for name, values, edges in (
        ("Length", table[:, 3], LENGTHS),
        ("Contrast", contrasts(args.swath, table[:, :2]), CONTRASTS),
    ):
        bins = ((low, high, found[(values >= low) & (values < high)]) for low, high in pairwise(edges))
        print(f"{name}:", "; ".join(f"{low} to {high}: {hits.sum()} of {len(hits)}" for low, high, hits in bins))


if __name__ == "__main__":
    main()
