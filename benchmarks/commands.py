"""Times whole processes beside their peers on the CPU, with peak memory and recall. Run it on an idle Linux machine.

python benchmarks/commands.py --data SSDD [--scene SWATH.tif] [--only scene tile ...]

The peer is stock YOLO11n with untrained weights. It costs what trained ones do, less the time to merge its boxes,
since it finds none. The scene's peer needs `pip install sahi`.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

HERE, BIN = Path(__file__).resolve().parent, Path(sys.executable).parent
NEAR = 12  # pixels from a ship's centre within which it counts as found
BRIEF = 10  # a command that takes fewer seconds is run three times, and the median counts
TRAINING_HOURS, HANDICAP = 0.015, 12  # the peer trains this many times as long
SAHI = """
import os, numpy, torch
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
model = AutoDetectionModel.from_pretrained("ultralytics", model_path="yolo11n.pt", device="cpu")
model.perform_inference(numpy.zeros((64, 64, 3), "uint8"))
torch.set_num_threads(len(os.sched_getaffinity(0)))
get_sliced_prediction("scene8.tif", model, slice_height=640, slice_width=640, verbose=0)  # 20% overlap
"""
STOCK = "import os, torch; from ultralytics import YOLO; model = YOLO('{}'); "
# Ultralytics leaves a core idle unless it is told otherwise after it has chosen the device.
EVERY_CORE = "model.add_callback('on_train_start', lambda _: torch.set_num_threads(len(os.sched_getaffinity(0)))); "

Command = tuple[str, ...]


def ours(line: str) -> Command:
    return str(BIN / "sar-yolo"), *line.split()


def predict(line: str) -> Command:
    return ours(f"predict {line} --device cpu -o found.geojson")


def yolo(line: str) -> Command:
    return str(BIN / "yolo"), *line.split(), "model=yolo11n.pt", "device=cpu"


def python(code: str) -> Command:
    return sys.executable, "-c", code


def detect(source: str) -> Command:
    return python(f"import sar_yolo; sar_yolo.detect('{source}', device='cpu').save('found.geojson')")


def model(name: str, call: str) -> Command:
    return python(f"import sar_yolo; sar_yolo.SARYOLO('{name}').{call}")


def stock(call: str, weights: str = "yolo11n.pt") -> Command:
    return python(f"{STOCK.format(weights)}{EVERY_CORE}{call}")


JOBS: dict[str, dict[str, tuple[Command, Command]]] = {
    "scene": {
        "A whole scene": (predict("scene.tif"), python(SAHI)),
        "The same from Python": (detect("scene.tif"), python(SAHI)),
        "The same with `--dense`": (predict("scene.tif --dense"), python(SAHI)),
        "The same with YOLO11n and `--dense`": (predict("scene.tif --dense --weights yolo11n.pt"), python(SAHI)),
    },
    "tile": {
        "One 1,000 px tile": (predict("tile.tif"), yolo("predict source=tile8.tif imgsz=1024 save=False")),
        "The same from Python": (detect("tile.tif"), stock("model('tile8.tif', imgsz=1024, device='cpu')")),
    },
    "chips": {
        "1,000 chips": (predict("chips"), yolo("predict source=chips save=False")),
        "The same from Python": (detect("chips"), stock("sum(1 for _ in model('chips', stream=True, device='cpu'))")),
    },
    "val": {
        "Validation": (ours("val --data data.yaml --split test"), yolo("val data=data.yaml split=test plots=False")),
        "The same from Python": (
            model("sar-yolo-n.onnx", "val('data.yaml', split='test')"),
            stock("model.val(data='data.yaml', split='test', plots=False, device='cpu')"),
        ),
    },
    "export": {
        "Export to ONNX": (ours("export --format onnx"), yolo("export format=onnx dynamic=True simplify=False")),
        "The same from Python": (
            model("sar-yolo-n", "export()"),
            stock("model.export(format='onnx', dynamic=True, simplify=False)"),
        ),
    },
    "train": {
        "Training from scratch": (
            ours(f"train --data data.yaml --out ours device=cpu plots=False val=False time={TRAINING_HOURS}"),
            stock(
                f"model.train(data='data.yaml', imgsz=416, time={HANDICAP * TRAINING_HOURS}, device='cpu', amp=False, "
                "plots=False, val=False, save_dir='peer')",
                "yolo11n.yaml",
            ),
        )
    },
}


def run(command: Command) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    environment = os.environ | {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(Path.cwd())}
    with Path("log").open("w") as log:
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, env=environment, stdout=log, stderr=log).pid, 0)
    if status:
        sys.exit(f"{command[:3]} failed:\n{Path('log').read_text()[-2000:]}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


@cache
def measure(command: Command) -> tuple[float, float]:
    first = run(command)
    return statistics.median_low([first, run(command), run(command)]) if first[0] < BRIEF else first


def recall(result: Path) -> str:
    """The share of the ships in the searched files that the result has."""
    content, truth = json.loads(result.read_text()), json.loads(Path("truth.json").read_text())
    found = defaultdict(list)
    for box in (feature["properties"] for feature in content["features"]):
        found[box["source"]].append(((box["x0"] + box["x1"]) / 2, (box["y0"] + box["y1"]) / 2))
    hits = [
        any(math.dist(ship, centre) <= NEAR for centre in found[search["source"]])
        for search in content["sar_yolo"]["searches"]
        for ship in truth[search["source"]]
    ]
    return f"{sum(hits) / len(hits):.1%}"


def ap50(folder: str) -> str:
    run(ours(f"val --data data.yaml --split test --weights {folder}/weights/last.pt --json {folder}.json"))
    return f"{100 * json.loads(Path(f'{folder}.json').read_text())['test']['ap50']:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a one-class data set with a test split")
    parser.add_argument("--scene", type=Path, help="a raster, beside a CSV of its ships' x and y; default: simulated")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    args = parser.parse_args()
    inputs = [str(path.resolve()) for path in (args.data, args.scene) if path]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run((sys.executable, str(HERE / "inputs.py"), *inputs))
        print("| Work | sar-yolo | Recall | Peer | Times faster |\n|---|--:|--:|--:|--:|")
        for group in args.only:
            for job, commands in JOBS[group].items():
                (result := Path("found.geojson")).unlink(missing_ok=True)
                own, peer = map(measure, commands)
                cells = [f"{seconds:.1f} s, {megabytes:,.0f} MB" for seconds, megabytes in (own, peer)]
                score = recall(result) if result.exists() and "yolo11n.pt" not in commands[0] else ""
                if group == "train":
                    cells = [f"{cell}, AP50 {ap50(name)}" for cell, name in zip(cells, ("ours", "peer"), strict=True)]
                print(f"| {job} | {cells[0]} | {score} | {cells[1]} | {peer[0] / own[0]:.1f} |", flush=True)
        if "scene" in args.only:
            subprocess.run([sys.executable, HERE / "stages.py", "scene.tif"], check=True)


if __name__ == "__main__":
    main()
