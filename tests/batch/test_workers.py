"""Real processes, and a real Dask cluster on loopback."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from seas import CFAR, PIXELS, properties, write_box, write_scene
from support import put

from sar_yolo import detect, host
from sar_yolo.batch.inputs import Input
from sar_yolo.batch.processes import Processes
from sar_yolo.batch.spread import spread
from sar_yolo.batch.work import Outcome, WorkerDiedError

# In a worker, `poison.tif` kills the process, and `slow.tif` holds up the first one that opens it.
FAULTS = """
import os, pathlib, time
from sar_yolo import detector

def open_scene(raster, *args, real=detector.open_scene):
    if "poison.tif" in str(raster):
        os.kill(os.getpid(), 9)
    if "slow.tif" in str(raster) and not (flag := raster.with_name(".pid")).is_symlink():
        flag.symlink_to(str(os.getpid()))
        time.sleep(300)
    return real(raster, *args)

def load(options, real=detector.Detector):
    with pathlib.Path(__file__).with_name("loads").open("a") as file:
        print(os.getpid(), file=file)
    return real(options)

detector.open_scene = open_scene
from sar_yolo.batch import work
work.Detector = load
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def held_up():
    until(Path("in/.pid").is_symlink)
    return psutil.Process(int(str(Path("in/.pid").readlink())))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def transcript(cli, *args):
    code, out, err = cli("predict", "in", "-o", "-", *args)
    return code, out, re.sub(r"[\d.]+ s,", "", err)


@pytest.fixture
def mixed(cli):
    """Scenes that give ships, a warning and an error, and a mosaic."""
    for number in range(9):
        write_scene(f"in/{number}.tif", PIXELS * (number != 3), (0, 200 * (number > 7) + 999 * min(number, 7)))
    put(Path("in/5.tif"), "not a TIFF")
    return "--mosaic", "--aoi", write_box("aoi.geojson", (0, 0, 250, 9999))


@pytest.fixture
def faults(tmp_path, monkeypatch):
    put(tmp_path / "faults/sitecustomize.py", FAULTS)
    monkeypatch.syspath_prepend(tmp_path / "faults")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two workers of two threads, in a directory of their own. Nothing restarts them."""
    distributed = pytest.importorskip("distributed")
    home, started = tmp_path_factory.mktemp("cluster"), []
    put(home / "faults.py", FAULTS)

    def dask(*args):
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        started.append(subprocess.Popen([sys.executable, "-m", "dask", *args, *local], cwd=home))

    try:
        dask("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        for _ in range(2):
            dask("worker", "--scheduler-file", "scheduler.json", "--nthreads", "2", "--no-nanny", "--preload", "faults")
        until((home / "scheduler.json").exists)
        with distributed.Client(scheduler_file=str(home / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield SimpleNamespace(address=address, home=home)
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_jobs_give_the_same_result_and_log_as_one(cli, mixed):
    one = transcript(cli, *mixed)
    assert one[0] == 1
    assert all(text in one[2] for text in ("warning: in/3.tif", "error: in/5.tif", "in 7 sources"))
    assert transcript(cli, *mixed, "--jobs", "2") == one


def test_a_script_needs_no_main_guard(tmp_path):
    script = "import numpy, sar_yolo\nprint(sar_yolo.detect([numpy.ones((9, 9), 'u2')] * 2, weights='cfar', jobs=2))"
    put(tmp_path / "script.py", script)
    run = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("<Detections: 0 ships>\n", "")


def test_workers_share_the_cores(monkeypatch):
    with closing(Processes(2)) as workers:
        assert workers.submit(host.cpu_count).result() == max(host.cpu_count() // 2, 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16), raising=False)
    monkeypatch.setattr(host, "_sharers", 5)
    assert host.cpu_count() == 3


def test_a_scene_that_kills_its_process_fails_alone(cli, faults):
    for name in ("a", "poison", "x", "y"):
        write_scene(f"in/{name}.tif")
    code, _, err = cli("predict", "in", "-o", "out/", *CFAR)
    assert (code, sorted(file.stem for file in Path("out").iterdir())) == (1, ["a", "x", "y"])
    assert "error: in/poison.tif: the process that searched it died (Killed" in err


def test_chips_travel_together_and_only_the_guilty_one_fails():
    scenes, sizes = {n: Input(Path(str(n)), [], 1 << (30 if n < 3 else 16), None) for n in range(200)}, []

    def submit(call):
        names, future = call.args, Future()
        sizes.append(len(names))
        if "50" in names:
            future.set_exception(WorkerDiedError("killed"))
        else:
            future.set_result([Outcome(name, None) for name in names])
        return future

    workers = SimpleNamespace(slots=2, submit=submit)
    found = list(spread(workers, scenes, lambda chunk: partial(print, *(scene.name for scene in chunk))))
    assert sorted((key, outcome.source) for key, outcome in found) == [(n, str(n)) for n in range(200)]
    assert [key for key, outcome in found if outcome.result] == [50]
    assert sizes[:4] == [1, 1, 1, 32]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=["ctrl-c", "term", "kill"])
def test_stopping_keeps_what_is_finished_and_leaves_no_process(cli, faults, stop):
    for name in ("a", "slow"):
        write_scene(f"in/{name}.tif")
    main = "import signal, sys; signal.signal(2, signal.default_int_handler); sys.path.insert(0, 'faults'); "
    command = [sys.executable, "-c", f"{main}import sar_yolo.__main__", "predict", "in", "-o", "out/", *CFAR]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        try:
            worker = held_up()
            until(Path("out/a.geojson").exists)
            os.killpg(run.pid, stop)
            err = run.communicate(timeout=60)[1]
        finally:
            run.kill()
    until(lambda: has_ended(worker))
    assert (run.returncode, "Stopped." in err) == ((-stop, False) if stop == signal.SIGKILL else (130, True))
    assert "Traceback" not in err
    assert [file.name for file in Path("out").glob("*.geojson")] == ["a.geojson"]


def test_a_cluster_gives_the_same_result_and_log_and_loads_once_in_each_worker(cli, mixed, cluster):
    put(cluster.home / "loads", "")
    assert transcript(cli, *mixed, "--scheduler", cluster.address) == transcript(cli, *mixed)
    loads = (cluster.home / "loads").read_text().split()
    assert 0 < len(loads) == len(set(loads))
    assert list(detect(PIXELS, scheduler=cluster.address)) == list(detect(PIXELS))


def test_no_scene_is_lost_or_doubled_when_a_worker_is_killed(cli, cluster):
    names = ["a", "b", "slow", *"tuvwxyz"]
    for name in names:
        write_scene(f"in/{name}.tif")
    with ThreadPoolExecutor() as pool:
        killing = pool.submit(lambda: held_up().kill())
        code, _, err = cli("predict", "in", "-o", "out/", "--scheduler", cluster.address, *CFAR)
        killing.result()
    assert (code, "40 ships in 10 sources" in err) == (0, True)
    found = {file.stem: [ship["source"] for ship in properties(file)] for file in Path("out").iterdir()}
    assert found == {name: [f"in/{name}.tif"] * 4 for name in names}


def test_a_scheduler_that_does_not_answer_gets_one_line(cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("sar_yolo.batch.cluster.TIMEOUT", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        result = cli("predict", write_scene("a.tif"), "--scheduler", address)
    assert result == (1, "", f"error: {address}: no Dask scheduler answered within 0.2 s\n")


def test_a_scheduler_without_dask_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    code, _, err = cli("predict", write_scene("a.tif"), "--scheduler", "unused")
    assert (code, err) == (2, "error: a scheduler needs Dask: pip install 'sar-yolo[dask]'\n")
