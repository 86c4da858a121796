import os
from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import settings
from support import TINY, write_dataset

import sar_yolo.nn  # noqa: F401  # before any test imports Ultralytics, so that it stays offline
from sar_yolo import SARYOLO
from sar_yolo.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Give each parallel worker its own cores. Torch's threads spin, and would stall another's."""
    if hasattr(config, "workerinput") and hasattr(os, "sched_setaffinity"):
        cores, worker = sorted(os.sched_getaffinity(0)), config.workerinput
        own = cores[int(worker["workerid"][2:]) :: worker["workercount"]] or cores
        os.sched_setaffinity(0, own)
        torch.set_num_threads(len(own))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("SAR_YOLO_TEST_DATA", ""), "rasters")
    if "SAR_YOLO_TEST_DATA" not in os.environ or not folder.is_dir():
        pytest.skip("set SAR_YOLO_TEST_DATA to the folder of real data")
    return folder.parent.resolve()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in `tmp_path`, and gives its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def tiny_yaml(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tiny.yaml"
    path.write_text(yaml.safe_dump(TINY))
    return path


@pytest.fixture(scope="session")
def voc(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("voc"), "voc")


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tiny_yaml, voc):
    """The folder of a finished run that has learnt the simulated ships."""
    out = tmp_path_factory.mktemp("trained")
    SARYOLO(tiny_yaml).train(voc, out=out, epochs=8, device="cpu")
    return out
