"""A run that is interrupted, or whose disk fills, keeps what it had and carries on."""

import resource
import shutil

import pytest
import torch
from support import room_for

from sar_yolo import SARYOLO
from sar_yolo.engine.trainer import SarTrainer
from sar_yolo.errors import ModelError, OutputError

QUICK = {"plots": False, "device": "cpu", "fraction": 0.1}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def failing(error):
    def fail(*_):
        raise error

    return fail


@pytest.fixture(scope="module")
def unfinished(tmp_path_factory, tiny_yaml, voc):
    """A run of two epochs that was stopped after the first."""
    out, model = tmp_path_factory.mktemp("unfinished"), SARYOLO(tiny_yaml)
    model.add_callback("on_model_save", failing(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        model.train(voc, out=out, epochs=2, **QUICK)
    return out


@pytest.mark.parametrize(("event", "name"), [(None, "args.yaml"), ("on_train_epoch_end", "results.csv")])
def test_a_full_disk_damages_nothing(tmp_path, unfinished, capsys, event, name):
    run, model = shutil.copytree(unfinished, tmp_path / "run"), SARYOLO()
    before = contents(run)
    room = len(before[name]) + (20 if event else -500)  # for a part of the next row, or of the settings
    model.add_callback(event, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY)))
    with room_for(1 << 30 if event else room), pytest.raises(OutputError, match=f"{name}: cannot write.*too large"):
        model.train(out=run, resume=True)
    assert contents(run).keys() == before.keys()
    assert all(contents(run)[file] == before[file] for file in (name, "best.pt", "last.pt"))
    SARYOLO().train(out=run, resume=True)
    assert [row[:2] for row in (run / "results.csv").read_text().split()] == ["ep", "1,", "2,"]


def test_a_plot_is_whole_or_absent(tmp_path, unfinished, monkeypatch):
    def half(file):
        file.with_suffix(".png").write_bytes(b"\x89PNG")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("sar_yolo.engine.trainer.plot_results", half)
    monkeypatch.setattr(SarTrainer, "plot_training_labels", lambda self: None)
    with pytest.raises(OutputError, match=r"results\.png: cannot write.*No space left"):
        SARYOLO().train(out=shutil.copytree(unfinished, tmp_path / "run"), resume=True, plots=True)
    assert not (tmp_path / "run/results.png").exists()


def test_ctrl_c_says_how_to_carry_on(cli, tmp_path, tiny_yaml, voc, monkeypatch):
    (tmp_path / "my run").mkdir()
    (tmp_path / "my run/.0a1b.part").touch()  # all that an earlier start left
    monkeypatch.setattr(SarTrainer, "optimizer_step", failing(KeyboardInterrupt))
    code, _, err = cli("train", "--data", voc, "--model", tiny_yaml, "--out", "my run", "plots=false")
    assert code == 130
    assert f"To carry on: sar-yolo train --out '{tmp_path}/my run' --resume" in err.splitlines()


def test_memory_that_runs_out_is_one_line(tmp_path, tiny_yaml, voc):
    model = SARYOLO(tiny_yaml)
    model.add_callback("on_train_batch_start", lambda _: torch.empty(2**58))
    with pytest.raises(ModelError, match="out of memory; lower batch="):
        model.train(voc, out=tmp_path, **QUICK)


def test_without_saving_or_validating_a_run_that_stops_early_is_whole(tmp_path, tiny_yaml, voc):
    model, seen = SARYOLO(tiny_yaml), []
    model.add_callback("on_pretrain_routine_start", lambda trainer: seen.append(trainer.save_dir))
    model.add_callback("on_train_epoch_end", lambda trainer: setattr(trainer, "stop", trainer.epoch == 1))
    model.add_callback("on_fit_epoch_end", lambda trainer: seen.append((trainer.best.exists(), trainer.last.exists())))
    model.train(voc, out=tmp_path, epochs=9, save=False, val=False, **QUICK)
    assert seen == [tmp_path, (True, False), (True, True)]
    assert len({row.count(",") for row in (tmp_path / "results.csv").read_text().split()}) == 1
