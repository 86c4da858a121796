"""Shows where a scene's processor time goes, beside the time just to read it.

python benchmarks/stages.py SCENE
"""

import sys
import time
from collections import Counter
from typing import Any

import rasterio

import sar_yolo
from sar_yolo import detector
from sar_yolo.inference import looks, onnx_runtime
from sar_yolo.raster import planes, scene

STAGES = {
    "Reading": (planes.FilePlane, "read"),
    "Screening": (looks, "_plan"),
    "Scaling": (scene.Scene, "read"),
    "Network": (onnx_runtime.OnnxRuntime, "__call__"),
    "Merging": (looks.Looker, "_boxes"),
    "Land and hulls": (detector.Detector, "_examine"),
}
spent: list[tuple[str, float]] = []


def time_calls(stage: str, owner: Any, name: str) -> None:
    function = getattr(owner, name)

    def timed(*args: Any) -> Any:
        started = time.thread_time()
        result = function(*args)
        spent.append((stage, time.thread_time() - started))
        return result

    setattr(owner, name, timed)


def main(path: str) -> None:
    started = time.perf_counter()
    with rasterio.Env(GDAL_CACHEMAX=32 << 20), rasterio.open(path) as file:
        for top in range(0, file.height, 256):
            file.read(1, window=((top, min(top + 256, file.height)), (0, file.width)))
    print(f"Reading alone: {time.perf_counter() - started:.1f} s")

    for stage, (owner, name) in STAGES.items():
        time_calls(stage, owner, name)
    started, before = time.perf_counter(), time.process_time()
    sar_yolo.detect(path, device="cpu")
    seconds: Counter[str] = Counter()
    for stage, share in spent:
        seconds[stage] += share
    seconds["All else"] = time.process_time() - before - seconds.total()
    print(f"The search: {time.perf_counter() - started:.1f} s, which is in seconds of one core:")
    print(", ".join(f"{stage} {total:.1f}" for stage, total in seconds.items()))


if __name__ == "__main__":
    main(sys.argv[1])
