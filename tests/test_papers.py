"""The five models as they ship."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch
from support import scenes, write_dataset

from sar_yolo import SARYOLO
from sar_yolo.catalog import MODELS
from sar_yolo.engine.exporter import export_onnx
from sar_yolo.engine.settings import training_settings
from sar_yolo.engine.weights import configure, open_network
from sar_yolo.errors import UsageError
from sar_yolo.inference.runtime import load_runtime
from sar_yolo.inference.torch_runtime import TorchRuntime
from sar_yolo.losses.detection import DetectionLoss
from sar_yolo.nn.network import measure

PAPERS = ["a3-ious", "darknet-sar", "bifpn-cbam", "fd-ssd"]
CLASSES = ("ship", "rig")
# Those marked as supported in onnx-tensorrt's docs/operators.md for TensorRT 10.15 that a detector may use.
TENSORRT_OPERATORS = {
    "Abs", "Add", "And", "AveragePool", "BatchNormalization", "Cast", "Ceil", "Clip", "Concat", "Constant",
    "ConstantOfShape", "Conv", "ConvTranspose", "Div", "Elu", "Equal", "Erf", "Exp", "Expand", "Flatten", "Floor",
    "Gather", "Gemm", "GlobalAveragePool", "GlobalMaxPool", "Greater", "HardSigmoid", "HardSwish", "Identity",
    "LeakyRelu", "Less", "Log", "MatMul", "Max", "MaxPool", "Min", "Mod", "Mul", "Neg", "Not", "Pad", "Pow", "Range",
    "Reciprocal", "ReduceMax", "ReduceMean", "ReduceSum", "Relu", "Reshape", "Resize", "Shape", "Sigmoid", "Slice",
    "Softmax", "Softplus", "Split", "Sqrt", "Squeeze", "Sub", "Tanh", "Tile", "Transpose", "Unsqueeze", "Where",
}  # fmt: skip


def build(name, **given):
    torch.manual_seed(0)
    network = open_network(MODELS / f"{name}.yaml")
    settings = training_settings(network.yaml, given) | {"model": name}
    return configure(network, ("ship",), settings), settings


def cells(network, side):
    counts = network.to("meta").train()(torch.empty(2, 1, side, side, device="meta")).counts
    return [round((count / len(shapes)) ** 0.5) for count, shapes in zip(counts, network.model[-1].shapes, strict=True)]


@pytest.mark.parametrize(
    ("name", "side", "expected"),
    [
        ("darknet-sar", 960, [60, 30, 15]), ("bifpn-cbam", 640, [160, 80, 40, 20]),
        ("a3-ious", 512, [64, 32, 16, 8, 4]), ("fd-ssd", 300, [38, 19, 10, 5, 3, 2]),
    ],
)  # fmt: skip
def test_head_sizes(name, side, expected):
    assert cells(build(name)[0], side) == expected


@pytest.mark.parametrize("name", PAPERS)
def test_the_paper_size_takes_a_step(name):
    network, settings = build(name, size="paper")
    if name == "a3-ious":
        assert measure(network)[0] == pytest.approx(31.08e6, rel=0.1)
    network.args = SimpleNamespace(**settings)
    network.criterion = DetectionLoss(network)
    batch = {"bboxes": torch.tensor([[0.4, 0.5, 0.4, 0.3]]), "cls": torch.zeros(1, 1), "batch_idx": torch.zeros(1)}
    batch["img"] = torch.rand(4, 1, 64, 64, generator=torch.manual_seed(0))
    before = network(batch)[0]
    before.backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
    torch.optim.SGD(network.parameters(), 1e-5).step()
    assert network(batch)[0] < before


@pytest.fixture(scope="module")
def two_classes(tmp_path_factory):
    """Simulated ships, every second one with a square drawn over it."""
    images = []
    for split, name, pixels, boxes, ids in scenes((("train", 40), ("test", 8)), CLASSES):
        for box in np.flatnonzero(ids):
            x, y = (boxes[box, :2] + boxes[box, 2:]).astype(int) // 2
            boxes[box] = x - 18, y - 18, x + 18, y + 18
            pixels[y - 18 : y + 18, x - 18 : x + 18] = 500
        images.append((split, name, pixels, boxes.clip(0, [192, 128] * 2), ids))
    return write_dataset(tmp_path_factory.mktemp("two"), "coco", images, CLASSES)


@pytest.mark.parametrize("name", PAPERS)
def test_the_n_size_learns_two_classes_and_exports(tmp_path, two_classes, name):
    model = SARYOLO(name)
    quick = {"imgsz": 96, "iterations": 240, "batch": 8, "scale": 0.2, "val": False}
    if name == "darknet-sar":  # one positive for each object, on coarse cells, learns slowly
        quick |= {"imgsz": 128, "iterations": 540}
    # An epoch is a few batches here, so only the last one's checkpoints are written.
    model.add_callback("on_train_start", lambda trainer: setattr(trainer.args, "save", False))
    model.train(two_classes, out=tmp_path / "run", device="cpu", plots=name == "fd-ssd", **quick)
    exported = model.export()
    scores = SARYOLO(exported).val(two_classes).splits["test"]
    assert min(scores.ap50_by_class.values()) > 0.6
    assert scores.ap50 == pytest.approx(model.val(two_classes).box.map50, abs=1e-3)
    fitted = model.model.yaml["anchors"] != open_network(MODELS / f"{name}.yaml").yaml["anchors"]
    assert fitted == (name in ("darknet-sar", "bifpn-cbam"))
    assert (tmp_path / "run/decomposition.png").exists() == (name == "fd-ssd")


@pytest.mark.parametrize("name", [*PAPERS, "sar-yolo-n"])
def test_onnx_equals_pytorch_on_a_non_square_image_without_the_training_branch(tmp_path, name):
    network, _ = build(name, decomposition=True, nms="adaptive")
    images = torch.rand(2, 1, 128, 192, generator=torch.manual_seed(0))
    for module in network.modules():
        module.momentum = 1.0  # so that one pass sets the batch norms, and the output depends on the input
    network.train()(images)
    export_onnx(network, tmp_path / "a.onnx")
    images = images[..., :101, :170].contiguous().numpy()
    expected, found = TorchRuntime(network, "cpu")(images), load_runtime(tmp_path / "a.onnx")(images)
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=1e-3)
    assert not np.allclose(found[0], found[1])
    operators = {node.op_type for node in onnx.load(tmp_path / "a.onnx").graph.node}
    assert "ConvTranspose" not in operators
    assert operators <= TENSORRT_OPERATORS
    assert load_runtime(tmp_path / "a.onnx")(images[..., :32, :32]).size  # the least that an engine takes


def test_darknet_sar_trains_from_640_to_1216_in_steps_of_64(tmp_path, voc):
    assert build("darknet-sar", size="paper")[1]["size_range"] == [640, 1216]
    model, sides = SARYOLO("darknet-sar"), set()
    model.add_callback(
        "on_train_start", lambda t: t.model.model[0].register_forward_pre_hook(lambda _, x: sides.add(x[0].shape[2]))
    )
    model.train(voc, out=tmp_path, epochs=1, batch=2, imgsz=128, size_range=[64, 192], resize=True, plots=False)
    assert sides == {64, 128, 192}
    assert model.model.card.resize == 128


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("a3-ious", {"dfl": 1}, "'dfl' has no effect"),
        ("a3-ious", {"iou_branch": "off", "attention": "cbam"}, "'attention' has no effect"),
        ("fd-ssd", {"decomposition": "off", "orthogonality": 2}, "'orthogonality' has no effect"),
        ("sar-yolo-n", {"focal_gamma": 1}, "'focal_gamma' has no effect"),
        ("sar-yolo-n", {"fit_anchors": True}, "'fit_anchors' has no effect"),
        ("sar-yolo-n", {"assigner": "yolov3"}, "does not suit"),
        ("darknet-sar", {"assigner": "yolov5"}, "does not suit"),
        ("fd-ssd", {"fit_anchors": True}, "larger than their stride"),
        ("fd-ssd", {"freeze": (0, 99)}, r"freeze=\[0, 99\]"),
        ("fd-ssd", {"batch": 1}, "batch norm"),
        ("a3-ious", {"quality": "off"}, "use iou_branch=off"),
        ("sar-yolo-n", {"box_loss": "sio"}, "did you mean siou"),
        ("darknet-sar", {"class_weights": [1, 2]}, "one number for each class"),
    ],
)
def test_a_part_that_cannot_work_is_refused(tmp_path, voc, name, given, message):
    with pytest.raises(UsageError, match=message):
        SARYOLO(name).train(voc, out=tmp_path, **given)


def test_shared_towers_are_stored_once():
    tensors = [tensor for tensor in build("a3-ious")[0].state_dict().values() if tensor.ndim == 4]
    assert len({tensor.data_ptr() for tensor in tensors}) == len(tensors)


def test_a_recipe_follows_what_the_user_changes():
    assert build("darknet-sar", cls_loss="off")[1]["cls_pw"] == 0
    assert build("darknet-sar", imgsz=480, size="paper")[1]["size_range"] == [320, 608]


def test_a_paper_recipe_runs_its_iterations_and_a_fine_tune_keeps_the_anchors(tmp_path, voc):
    model, rates = SARYOLO("bifpn-cbam"), []
    model.add_callback("on_train_batch_end", lambda trainer: rates.append(trainer.optimizer.param_groups[1]["lr"]))
    quick = {"imgsz": 64, "batch": 2, "plots": False, "warmup_epochs": 0}
    model.train(voc, out=tmp_path / "a", size="paper", iterations=4, steps=[0.5, 0.75], **quick)
    assert rates == pytest.approx([0.01, 0.01, 0.001, 0.0001])
    anchors = model.model.yaml["anchors"]
    model.train(voc, out=tmp_path / "b", iterations=1, seed=1, fraction=0.5, **quick)
    assert model.model.yaml["anchors"] == anchors
