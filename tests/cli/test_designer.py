import csv
import statistics

import pytest
import yaml
from support import put

from sar_yolo import SARYOLO
from sar_yolo.engine.trainer import SarTrainer


def test_anchors_are_ready_for_a_yaml(cli, tmp_path, voc):
    code, out, _ = cli("anchors", "--data", voc, "-k", 5)
    assert code == 0
    assert [len(row) for row in yaml.safe_load(out)["anchors"]] == [6, 4]
    assert "best possible recall 1.000" in out
    assert (tmp_path / "runs/anchors/anchors.png").exists()
    assert cli("anchors", "--data", voc, "-k", 5)[1] == out


def test_models_lists_each_with_its_cost(cli):
    rows = {tuple(line.split()[:2]): line.split()[2:] for line in cli("models")[1].splitlines()[1:]}
    assert {name for name, _ in rows} == {"a3-ious", "bifpn-cbam", "darknet-sar", "fd-ssd", "sar-yolo-n", "cfar"}
    assert 1 < float(rows["sar-yolo-n", "n"][1]) <= 3


def test_val_takes_cfar(cli, voc):
    code, out, _ = cli("val", "--data", voc, "--weights", "cfar")
    assert code == 0
    assert float(dict(line.split() for line in out.splitlines() if line.startswith("AP50 "))["AP50"]) > 30


def write_plan(tmp_path, tiny_yaml, voc, **changes):
    plan = {"data": str(voc), "model": str(tiny_yaml), "budget": {"epochs": 2}, "seeds": 2, "out": "out"}
    plan |= {"settings": {"plots": False}, "variants": {"plain": None, "+ IoU | branch": {"iou_branch": "giou"}}}
    put(tmp_path / "plan.yaml", yaml.safe_dump(plan | changes, sort_keys=False))


def test_an_ablation_resumes_and_tabulates_validation_scores(cli, tmp_path, tiny_yaml, voc, monkeypatch):
    write_plan(tmp_path, tiny_yaml, voc)
    epochs, save = [], SarTrainer.save_model

    def save_or_stop(trainer):
        epochs.append(save(trainer))
        if len(epochs) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(SarTrainer, "save_model", save_or_stop)
    assert cli("ablate", "plan.yaml")[0] == 130
    code, out, _ = cli("ablate", "plan.yaml")
    assert (code, len(epochs)) == (0, 2 * 2 * 2)  # none was trained twice

    with (tmp_path / "out/results.csv").open() as file:
        plain, branch = csv.DictReader(file)
    scores = [100 * SARYOLO(path).val(voc, split="val").box.map50 for path in tmp_path.glob("out/plain*/*/*/best.pt")]
    assert float(plain["AP50"]) == pytest.approx(statistics.mean(scores), abs=0.01)
    assert float(plain["AP50 sd"]) == pytest.approx(statistics.stdev(scores), abs=0.01)
    assert int(branch["parameters"]) - int(plain["parameters"]) == 17  # one 1×1 convolution of 16 channels
    assert branch["variant"] == "'+ IoU | branch"
    assert r"| + IoU \| branch |" in out == (tmp_path / "out/results.md").read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variants": {"a": None, "b": {"epochs": 9}}}, "b: may not set 'epochs'"),
        ({"variants": {"a": None, "b": {"box_los": "siou"}}}, "b: unknown setting 'box_los'; did you mean box_loss"),
        ({"variants": {"a": None, "b": {"attention": "cbam"}}}, "b: the setting 'attention' has no effect"),
        ({"variants": {"a": None, "b": {"class_weights": [1, 2]}}}, "b: class_weights needs one number for each"),
        ({"budget": 5}, "`budget` must be"),
        ({"seed": 1}, "did you mean seeds"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_is_trained(cli, tmp_path, tiny_yaml, voc, changes, message):
    write_plan(tmp_path, tiny_yaml, voc, **changes)
    code, _, err = cli("ablate", "plan.yaml")
    assert code == 1
    assert message in err
    assert not (tmp_path / "out").exists()
