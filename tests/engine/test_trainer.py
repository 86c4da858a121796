import csv
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import write_dataset

from sar_yolo import SARYOLO
from sar_yolo.errors import ModelError, OutputError, UsageError
from sar_yolo.host import cpu_count

QUICK = {"plots": False, "device": "cpu", "fraction": 0.25}


def rows(run):
    with (run / "results.csv").open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def weights(run, name="last"):
    return torch.load(run / f"weights/{name}.pt", weights_only=True)["weights"]


class Killed(Exception):
    pass


def interrupted(model, event, epoch):
    def stop(trainer):
        if trainer.epoch == epoch:
            raise Killed

    model.add_callback(event, stop)
    return model


def test_a_run_learns_and_leaves_what_users_expect(trained, voc):
    assert {path.name for path in trained.rglob("*.*")} >= {
        "best.pt", "last.pt", "args.yaml", "results.csv", "results.png", "pr_curve.png", "labels.jpg",
        "train_batch0.jpg",
    }  # fmt: skip
    assert [row["epoch"] for row in rows(trained)] == list(range(1, 9))
    best = SARYOLO(trained / "weights/best.pt")
    assert best.val(voc).box.map50 > 0.9
    top = max(row["metrics/mAP50-95(B)"] for row in rows(trained))
    assert best.val(voc, split="val").box.map == pytest.approx(top, abs=1e-3)


@pytest.mark.parametrize("epoch", [0, 2])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, tiny_yaml, voc, epoch):
    SARYOLO(tiny_yaml).train(voc, out=tmp_path / "whole", epochs=3, **QUICK)
    with pytest.raises(Killed):
        interrupted(SARYOLO(tiny_yaml), "on_train_epoch_end", epoch).train(voc, out=tmp_path / "cut", epochs=3, **QUICK)
    with pytest.raises(UsageError, match=r"lr0=0.5 cannot be changed"):
        SARYOLO().train(out=tmp_path / "cut", resume=True, lr0=0.5)
    with pytest.raises(UsageError, match=r"trains tiny\.yaml, not a3-ious"):
        SARYOLO("a3-ious").train(out=tmp_path / "cut", resume=True)
    if epoch:
        other = write_dataset(tmp_path / "other", "voc", classes=("rig",))
        with pytest.raises(ModelError, match="other images or classes"):
            SARYOLO().train(other, out=tmp_path / "cut", resume=True)
    SARYOLO().train(out=tmp_path / "cut", resume=True)
    torch.testing.assert_close(weights(tmp_path / "cut"), weights(tmp_path / "whole"))
    assert [row | {"time": 0} for row in rows(tmp_path / "cut")] == [
        row | {"time": 0} for row in rows(tmp_path / "whole")
    ]
    with pytest.raises(OutputError, match="its run is finished"):
        SARYOLO().train(out=tmp_path / "cut", resume=True)


def test_a_timed_run_resumes_after_a_kill_with_the_time_that_is_left(tmp_path, tiny_yaml, voc):
    script = (
        "import os, sys, sar_yolo\n"
        "model = sar_yolo.SARYOLO(sys.argv[1])\n"
        "model.add_callback('on_model_save', lambda trainer: os.kill(os.getpid(), 9))\n"
        "model.train(sys.argv[2], out=sys.argv[3], time=1, plots=False, device='cpu', fraction=0.25)\n"
    )
    killed = subprocess.run([sys.executable, "-c", script, tiny_yaml, voc, tmp_path], capture_output=True)
    assert (killed.returncode, killed.stdout) == (-signal.SIGKILL, b"")
    stored = torch.load(tmp_path / "weights/last.pt", weights_only=True)
    stored["training"]["seconds"] = 3599.5
    torch.save(stored, tmp_path / "weights/last.pt")
    SARYOLO(tmp_path / "weights/last.pt").train(resume=True)
    log = rows(tmp_path)
    assert [row["epoch"] for row in log] == list(range(1, len(log) + 1))
    assert log[-1]["time"] >= 3600
    assert log[-1]["lr/pg0"] < 1e-5 < log[0]["lr/pg0"]


def test_a_folder_that_holds_anything_is_left_alone(tmp_path, tiny_yaml, voc):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(OutputError, match="not new or empty"):
        SARYOLO(tiny_yaml).train(voc, out=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize("optimizer", ["auto", "SGD"])
def test_lr0_is_honoured_on_every_core_in_channels_last(tmp_path, tiny_yaml, voc, optimizer):
    seen = []
    model = SARYOLO(tiny_yaml)
    model.add_callback(
        "on_train_batch_end",
        lambda trainer: seen.append(
            (
                trainer.optimizer.param_groups[0]["lr"],
                torch.get_num_threads(),
                trainer.accumulate,
                trainer.model.model[1].conv.weight.is_contiguous(memory_format=torch.channels_last),
            )
        ),
    )
    model.train(voc, out=tmp_path, epochs=2, optimizer=optimizer, lr0=0.00123, **QUICK)
    assert max(seen)[0] == pytest.approx(0.00123)
    assert {state[1:] for state in seen} == {(cpu_count(), 1, True)}


@pytest.mark.parametrize("device", ["cpu", "0"])
def test_mixed_precision(tmp_path, tiny_yaml, voc, device):
    if device != "cpu" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    types = set()

    def watch(trainer):
        assert trainer.amp == trainer.scaler.is_enabled() == (device != "cpu")
        trainer.amp, trainer.scaler = True, torch.amp.GradScaler(trainer.device.type)  # a CPU takes the same path
        trainer.model.model[0].register_forward_hook(lambda _, __, out: types.add(out.dtype))

    model = SARYOLO(tiny_yaml)
    model.add_callback("on_train_start", watch)
    model.train(voc, out=tmp_path, epochs=2, **QUICK | {"device": device})
    assert types == {torch.bfloat16 if device == "cpu" else torch.float16}
    assert rows(tmp_path)[1]["train/box_loss"] < rows(tmp_path)[0]["train/box_loss"]


def test_best_alone_fine_tunes_on_other_classes(tmp_path, trained, capsys):
    shutil.copy(trained / "weights/best.pt", tmp_path)
    data = write_dataset(tmp_path / "data", "yolo", classes=("tanker", "油轮$"))
    model = SARYOLO(tmp_path / "best.pt")
    model.train(data, out=tmp_path / "run", epochs=1, freeze=2, device="cpu")
    assert model.names == {0: "tanker", 1: "油轮$"}
    assert "Loaded 34 of 34 weight tensors" in capsys.readouterr().err  # each class starts as the known one
    name = "model.0.conv.weight"
    torch.testing.assert_close(weights(tmp_path / "run")[name], weights(trained, "best")[name])


def test_divergence_stops_the_run_before_it_is_saved(tmp_path, tiny_yaml, voc):
    model = SARYOLO(tiny_yaml)
    model.add_callback("on_train_epoch_end", lambda t: t.epoch and next(t.model.parameters()).data.fill_(torch.nan))
    with pytest.raises(ModelError, match="diverged in epoch 2"):
        model.train(voc, out=tmp_path, epochs=3, **QUICK)
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path).values())


def test_two_processes_train_as_two_gpus_would(tmp_path, tiny_yaml, voc):
    script = Path(__file__).with_name("two_processes.py")
    run = subprocess.run([sys.executable, script, tiny_yaml, voc, tmp_path / "run"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-3000:]
    assert (tmp_path / "run/there-before").exists()
    first, second = (torch.load(tmp_path / f"run/rank{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first["parameters"], second["parameters"], rtol=0, atol=0)
    assert first["settings"] == second["settings"] == {"gamma": 0.123, "box": 3.0, "activation": "ReLU"}
    assert not set(first["crops"]) & set(second["crops"])
    assert [row["epoch"] for row in rows(tmp_path / "run")] == [1, 2]
    assert run.stdout == ""


def test_only_the_last_share_of_a_run_gets_gentler_crops(tmp_path, tiny_yaml, voc):
    def batches(finish):
        model, seen = SARYOLO(tiny_yaml), []
        model.add_callback("on_train_epoch_end", lambda trainer: seen.append(next(iter(trainer.train_loader))["img"]))
        model.train(voc, out=tmp_path / str(finish), epochs=4, finish=finish, val=False, **QUICK)
        return seen

    assert list(map(torch.equal, batches(0), batches(0.5))) == [True, True, False, False]
