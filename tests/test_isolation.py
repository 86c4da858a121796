"""What only a fresh process can show: what is imported, and that the network is left alone."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from support import write_raster

from sar_yolo.raster.simulation import simulate

ROOT = Path(__file__).parents[1]
# Stops the process at its first attempt, before anything is sent.
NO_NETWORK = """
import os, sys

def guard(event, args):
    pip = event == "subprocess.Popen" and "install" in str(args[1])
    if pip or event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect", "urllib.Request"):
        print(event, args, file=sys.stderr, flush=True)
        os._exit(99)

sys.addaudithook(guard)
"""


def run_fresh(script, folder, *args):
    """In a new home, and without the switches that this process has set."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("YOLO_", "ORT_", "OMP_", "PYTEST_"))}
    environment["YOLO_CONFIG_DIR"] = str(folder)
    command = [sys.executable, "-c", NO_NETWORK + script, *args]
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-3000:]
    return run.stdout


def test_predict_needs_no_torch_and_sends_no_telemetry(tmp_path):
    (tmp_path / "a.tif").write_bytes(simulate(200, 200, 2).to_geotiff())
    script = """
import atexit
atexit.register(lambda: print(sorted({"torch", "ultralytics"} & set(sys.modules)), os.environ["ORT_DISABLE_TELEMETRY"]))
from sar_yolo.cli import main
main(["predict", "a.tif"])
"""
    assert run_fresh(script, tmp_path) == "[] 1\n"


def test_a_plain_image_raises_no_warning_but_the_users_own_files_still_do(tmp_path):
    write_raster(tmp_path / "a.tif", simulate(64, 64, 0).amplitude)
    script = """
import warnings, rasterio
warnings.simplefilter("error", rasterio.errors.NotGeoreferencedWarning)
import sar_yolo
sar_yolo.detect("a.tif", weights="cfar")
try:
    rasterio.open("a.tif")
except Warning:
    print("warned")
"""
    assert run_fresh(script, tmp_path) == "warned\n"


def test_a_researchers_whole_job_is_offline_and_keeps_stdout_clean(tmp_path, tiny_yaml, voc):
    script = """
from sar_yolo import SARYOLO
model = SARYOLO(sys.argv[1])
model.train(sys.argv[2], epochs=1, amp=True)
model.val(plot="pr.png")
model.predict(sys.argv[2] + "/JPEGImages/001.tif")[0].cpu().plot(pil=True)
(result,) = model.predict(sys.argv[2] + "/JPEGImages/001.tif", conf=0)
result.names = {0: "船"}
result[:2].plot()
model.export()
from ultralytics.utils import AUTOINSTALL, events
print(AUTOINSTALL, events.events.enabled)
"""
    assert run_fresh(script, tmp_path, tiny_yaml, voc) == "False False\n"


def test_the_wheel_holds_every_module_and_model(tmp_path):
    for name in ("sar_yolo", "models", "data"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.*")]
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True, capture_output=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if name.startswith("sar_yolo/")}
    assert packed == {"sar_yolo/" + file.as_posix().removeprefix("sar_yolo/") for file in files}
    assert "sar_yolo/models/sar-yolo-n.onnx" in packed
