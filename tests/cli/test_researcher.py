import json

import pytest


def test_train_val_and_export(cli, tmp_path, tiny_yaml, voc):
    code, out, _ = cli("train", "--data", voc, "--model", tiny_yaml, "epochs=1", "lr0=1e-3", "plots=false")
    assert (code, out) == (0, "")
    assert "lr0: 0.001\n" in (tmp_path / "runs/train/args.yaml").read_text()
    assert cli("export", "--weights", "runs/train/weights/best.pt", "--format", "onnx", "-o", "a.onnx")[:2] == (0, "")
    assert cli("val", "--data", voc, "--weights", "a.onnx")[0] == 0


def test_val_prints_and_writes_the_same_figures(cli, tmp_path, trained, voc):
    args = ("--weights", trained / "weights/best.pt", "--split", "test", "--split", "val", "--json", "a.json")
    code, out, _ = cli("val", "--data", voc, *args)
    scores = json.loads((tmp_path / "a.json").read_text())
    assert code == 0
    assert (scores["test"]["images"], scores["test"]["objects"]) == (6, 15)
    assert ["AP50:95", *(f"{100 * scores[name]['ap50_95']:.1f}" for name in ("test", "val"))] in map(
        str.split, out.splitlines()
    )
    assert (tmp_path / "runs/val/pr_curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["train", "--data", "gone"], 1, "gone: no such file or folder"),
        (["train", "--data", ".", "--model", "sar-yolo-m"], 1, "sar-yolo-m: no such model or file; did you mean"),
        (["train", "--data", ".", "epochs"], 2, "'epochs' is not a setting"),
        (["train", "data=x"], 2, "write data=x as --data x"),
        (["train"], 2, "name the data"),
        (["train", "--resume", "--out", "gone"], 1, "holds no run to resume"),
        (["export", "--format", "tflite"], 2, "cannot export to 'tflite'"),
        (["export", "nms=True"], 2, "'nms' has no effect"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing_behind(cli, tmp_path, args, code, message):
    result = cli(*args)
    assert result[0] == code
    assert [message in line for line in result[2].splitlines()] == [True]
    assert not list(tmp_path.iterdir())


def test_a_plot_that_cannot_be_written_loses_no_figures(cli, tmp_path, voc):
    (tmp_path / "runs").touch()
    code, out, err = cli("val", "--data", voc, "--weights", "cfar", "--json", "a.json")
    assert (code, json.loads((tmp_path / "a.json").read_text())["test"]["images"]) == (1, 6)
    assert "AP50" in out
    assert err.splitlines()[-1].startswith("error: runs/val/pr_curve.png: cannot write")
