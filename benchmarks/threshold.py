"""What each threshold gives on validation data alone: F1 on held-out images, and the recall of faded Sentinel-1 ships.

python benchmarks/threshold.py OPENSARSHIP SEA.tif DATA... [--weights W.pt...] [--save FILE.pt]

The ships are those of every scene but the test's, each in four orientations, on the empty sea in SEA.tif.
Several checkpoints, of one run or of runs that continue each other, are averaged.
`--save` stores the weights at half precision, with the highest threshold that finds 95% of them in both bands.
"""

import argparse
import csv
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import sar_yolo
from sar_yolo.card import Scaling
from sar_yolo.inference.boxes import centres
from sar_yolo.raster.planes import Window
from sar_yolo.raster.scene import open_scene

TEST_SCENE = "E792"
THRESHOLDS = np.arange(10, 60, 5) / 100
BERTH, NEAR = 192, 12  # pixels
RECALL = 0.95
FADE, KNEE = 0.45, 2  # contrast above the knee is raised to this power


def contrast(path: Path, band: int = 1) -> np.ndarray:
    """Amplitude over its median."""
    with open_scene(path, Scaling(), band) as scene:
        amplitude = scene.amplitude(Window(0, 0, *scene.shape[::-1]))
    return np.nan_to_num(amplitude / np.nanmedian(amplitude), nan=1)


def faded_scores(chips: list[np.ndarray], sea: np.ndarray, weights: Path) -> np.ndarray:
    """The score of each chip's ship in each orientation."""
    berths = np.argwhere(np.ones((len(chips), 4))) * BERTH + BERTH // 2
    shape = len(chips) * BERTH, 4 * BERTH
    scene = np.pad(sea, [(0, side) for side in shape], "symmetric")[: shape[0], : shape[1]]
    for (y, x), chip in zip(berths, (np.rot90(chip, turn) for chip in chips for turn in range(4)), strict=True):
        rows, columns = np.indices(chip.shape) - len(chip) // 2
        inside = np.hypot(rows, columns) < len(chip) // 2
        scene[y + rows[inside], x + columns[inside]] = np.minimum(chip, KNEE * (chip / KNEE) ** FADE)[inside]
    ships = sar_yolo.detect(scene, weights=weights, conf=THRESHOLDS[0], unit="amplitude")
    near = np.linalg.norm(centres(ships.boxes) - berths[:, None, ::-1], axis=-1) <= NEAR
    return (near * [ship.score for ship in ships]).max(axis=1)


def averaged(checkpoints: list[str]) -> sar_yolo.SARYOLO:
    models = [sar_yolo.SARYOLO(checkpoint) for checkpoint in checkpoints]
    states = [model.model.state_dict() for model in models]
    means = {name: torch.stack([state[name] for state in states]).float().mean(0) for name in states[0]}
    models[0].model.load_state_dict(means)
    return models[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ships", type=Path)
    parser.add_argument("sea", type=Path)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--weights", nargs="+", default=["sar-yolo-n.pt"])
    parser.add_argument("--save", type=Path)
    args = parser.parse_args()
    if not all(name.endswith(".pt") for name in args.weights):
        parser.error("--weights takes .pt checkpoints")
    rows = csv.DictReader((args.ships / "ships.csv").read_text().splitlines())
    chips = [args.ships / row["chip"] for row in rows if row["scene"] != TEST_SCENE]
    model = averaged(args.weights)
    with tempfile.TemporaryDirectory() as scratch:
        model.save(mean := Path(scratch, "mean.pt"))
        faded = [faded_scores([contrast(chip, band) for chip in chips], contrast(args.sea), mean) for band in (1, 2)]
    held_out = [model.val(data, split="val").evaluations["val"] for data in args.data]
    print("| Threshold |", *(f"F1, {data.name} |" for data in args.data), "Faded, VH | Faded, VV |")
    for threshold in THRESHOLDS:
        shares = [found.counts(threshold).f1 for found in held_out] + [(scores >= threshold).mean() for scores in faded]
        print(f"| {threshold:.2f} |", *(f"{100 * share:.1f} |" for share in shares))
    if args.save:
        enough = [step for step in THRESHOLDS if all((scores >= step).mean() >= RECALL for scores in faded)]
        if not enough:
            parser.exit(1, f"No threshold finds {RECALL:.0%} of the faded ships; nothing is saved\n")
        model.model.card = replace(model.model.card, threshold=float(enough[-1]))
        model.save(args.save, half=True)


if __name__ == "__main__":
    main()
