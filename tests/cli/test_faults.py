"""`predict` when the machine turns against it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from seas import CFAR, properties, write_scene
from support import put

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a shell, signals and /dev/full")


@pytest.fixture(autouse=True)
def scene(cli, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    write_scene("a.tif")


def predict(arguments, **streams):
    command = f"'{sys.executable}' -m sar_yolo predict --weights cfar a.tif {arguments}"
    return subprocess.run(
        command, shell=True, text=True, **dict.fromkeys(("stdout", "stderr"), subprocess.PIPE) | streams
    )


@pytest.fixture
def unread():
    """A pipe whose reader has gone."""
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("redirection", ["", "2>/dev/full", "2>&-"], ids=["unread", "full", "closed"])
def test_a_lost_log_costs_no_result(unread, redirection):
    run = predict(f"-o - {redirection}", stderr=unread)
    assert (run.returncode, len(json.loads(run.stdout)["features"])) == (0, 4)


@pytest.mark.parametrize(
    ("redirection", "cause"), [("", "Broken pipe"), (">/dev/full", "No space left on device"), (">&-", "it is closed")]
)
def test_a_lost_stdout_gets_one_line(unread, redirection, cause):
    run = predict(f"-o - --report a.html {redirection}", stdout=unread)
    assert (run.returncode, run.stderr.splitlines()[-1]) == (1, f"error: stdout: cannot write: {cause}")
    assert Path("a.html").exists() == (cause != "it is closed")  # which is known before the search


def test_sigterm_in_the_middle_of_a_write_leaves_the_earlier_file_and_no_draft(cli, monkeypatch):
    put(Path("out/a.geojson"), "earlier")
    monkeypatch.setattr(os, "fsync", lambda descriptor: signal.raise_signal(signal.SIGTERM))
    code, _, err = cli("predict", "a.tif", "-o", "out/a.geojson", *CFAR)
    assert (code, err.splitlines()[-1].startswith("Stopped.")) == (130, True)
    assert [file.read_text() for file in Path("out").iterdir()] == ["earlier"]


@pytest.mark.parametrize(("protected", "cause"), [("out/a.geojson", "it is read-only"), ("out", "not a folder that")])
def test_a_protected_result_is_refused_before_the_search(cli, monkeypatch, protected, cause):
    put(Path("out/a.geojson"), "earlier")
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(protected).samefile(path))  # root may write anything
    code, _, err = cli("predict", "a.tif", "-o", "out/a.geojson", *CFAR)
    assert (code, [cause in line for line in err.splitlines()]) == (1, [True])
    assert Path("out/a.geojson").read_text() == "earlier"


def test_a_private_result_stays_private(cli):
    Path("a.geojson").touch(0o600)
    cli("predict", "a.tif", "-o", "a.geojson", *CFAR)
    assert (len(properties("a.geojson")), Path("a.geojson").stat().st_mode & 0o777) == (4, 0o600)
