import pickle

import numpy as np
import pytest
import torch
from ultralytics.nn.tasks import DetectionModel

from sar_yolo import SARYOLO
from sar_yolo.catalog import MODELS
from sar_yolo.errors import ModelError
from sar_yolo.inference.runtime import load_runtime
from sar_yolo.nn.checkpoint import load_checkpoint


class Touches:
    """Creates a file when it is fully unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_checkpoints_hold_plain_data_and_no_paths(trained):
    for path in (trained / "weights/best.pt", trained / "weights/last.pt", MODELS / "sar-yolo-n.pt"):
        content = torch.load(path, weights_only=True)
        assert (content["format_version"], content["names"], content["resize"]) == (1, ["ship"], None)
        assert content["scaling"] == {"quantile": 0.25, "level": 15, "cell": 128}
        assert 0 < content["threshold"] < 1
        assert "/" not in str({key: value for key, value in content.items() if key != "weights"})


@pytest.mark.parametrize("save", [torch.save, lambda content, path: path.write_bytes(pickle.dumps(content))])
def test_a_checkpoint_cannot_run_code(tmp_path, save):
    save({"model": Touches(tmp_path / "ran")}, tmp_path / "a.pt")
    with pytest.raises(ModelError, match=r"a\.pt: (refused|not a PyTorch checkpoint)"):
        SARYOLO(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


def test_half_precision_halves_the_file_and_keeps_what_it_cannot_hold(tmp_path):
    model = SARYOLO("sar-yolo-n")
    weights = model.model.state_dict()
    large, tiny, *_ = (name for name, tensor in weights.items() if tensor.ndim == 4)
    weights[large][0], weights[tiny][0] = 1e5, 1e-9
    model.save(tmp_path / "single.pt")
    model.save(tmp_path / "half.pt", half=True)
    assert (tmp_path / "half.pt").stat().st_size < 0.55 * (tmp_path / "single.pt").stat().st_size
    loaded = load_checkpoint(tmp_path / "half.pt").network.state_dict()
    torch.testing.assert_close(loaded, weights, rtol=1e-3, atol=1e-7)
    assert all(torch.equal(loaded[name], weights[name]) for name in (large, tiny))


def test_a_stock_detector_gives_its_own_output(tmp_path):
    stock = DetectionModel("yolo11n.yaml", nc=2, verbose=False).half().float()
    images = torch.rand(2, 1, 64, 96)
    for _ in range(3):
        stock(images.repeat(1, 3, 1, 1))
    torch.save({"model": stock.eval(), "train_args": {"imgsz": 416}}, tmp_path / "yolo11n.pt")
    load_checkpoint(tmp_path / "yolo11n.pt")  # the second load must not differ from the first
    runtime = load_runtime(tmp_path / "yolo11n.pt", "cpu")
    np.testing.assert_allclose(runtime(images.numpy()), stock(images.repeat(1, 3, 1, 1))[0].detach(), rtol=1e-3)
    assert runtime.card.resize == 416
    SARYOLO(tmp_path / "yolo11n.pt").export()  # which checks itself


@pytest.mark.parametrize("name", ["yolo11n.pt", "https://127.0.0.1/yolo11n.pt"])
def test_missing_weights_are_not_downloaded(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="no such file"):
        SARYOLO(name)


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 99}, "upgrade sar-yolo"), ({"weights": {}}, "damaged checkpoint")]
)
def test_unusable_checkpoints_say_why(tmp_path, trained, change, message):
    torch.save(torch.load(trained / "weights/best.pt") | change, tmp_path / "a.pt")
    with pytest.raises(ModelError, match=f"a.pt: .*{message}"):
        load_checkpoint(tmp_path / "a.pt")
