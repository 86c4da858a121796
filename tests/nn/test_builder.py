import pytest
import torch
from support import TINY
from torch.utils.flop_counter import FlopCounterMode
from ultralytics.nn.modules import Conv
from ultralytics.nn.tasks import DetectionModel, yaml_model_load

from sar_yolo.card import Card
from sar_yolo.catalog import MODELS
from sar_yolo.engine.weights import open_network
from sar_yolo.errors import ModelError
from sar_yolo.nn.network import Network
from sar_yolo.nn.spec import KEYS

CARD = Card(("a", "b"))


def test_the_default_model_is_within_3_gflops():
    network = open_network(MODELS / "sar-yolo-n.yaml").eval()
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 1, 640, 640))
    assert 1e9 < counter.get_total_flops() <= 3e9
    assert network.stride.tolist() == [8, 16, 32]


@pytest.mark.parametrize(
    "name", ["yolov5n", "yolov6n", "yolov8n", "yolov9t", "yolov10n", "yolo11n", "yolo12n", "yolo26n"]
)
def test_stock_yamls_build_what_ultralytics_builds(name):
    spec = yaml_model_load(f"{name}.yaml")
    ours = Network({key: spec[key] for key in KEYS if key in spec}, CARD).train()
    stock = DetectionModel(spec, ch=1, nc=2, verbose=False).train()
    ours.load_state_dict(stock.state_dict())
    image = torch.rand(2, 1, 64, 96)  # in training mode, as untrained batch norms pass no signal otherwise
    found, expected = (output.get("one2many", output) for output in (ours(image), stock(image)))
    for part in ("boxes", "scores"):
        torch.testing.assert_close(found[part], expected[part])
    assert ours.stride.tolist() == stock.stride.tolist()


def test_an_activation_belongs_to_its_model_alone():
    network = Network({**TINY, "activation": "nn.LeakyReLU(0.2)"}, CARD)
    assert network.model[0].act(torch.tensor(-1.0)) == pytest.approx(-0.2)
    assert isinstance(Conv.default_act, torch.nn.SiLU)


@pytest.mark.parametrize("form", ["open({path!r}, 'w')", "nn.ReLU(open({path!r}, 'w'))"])
def test_an_activation_is_never_evaluated(tmp_path, form):
    with pytest.raises(ModelError, match="activation"):
        Network({**TINY, "activation": form.format(path=str(tmp_path / "ran"))}, CARD)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backbone": [[-1, 1, "Resdual", []]]}, "row 0: unknown layer 'Resdual'; did you mean Residual"),
        ({"activaton": "ReLU"}, "unknown key 'activaton'; did you mean activation"),
        ({"backbone": [[-1, 1, "Conv", [8]], [5, 1, "Conv", [8]]]}, "row 1: it names a later row"),
        ({"backbone": [[-1, 1, "Conv", [8]], [-1, 1, "Conv", [16]], [[0, 1], 1, "Add", []]]}, "row 2: .*size"),
        ({"backbone": [[-1, 10**9, "Conv", [8]]]}, "row 0: .*the limit is 100"),
        ({"backbone": [[-1, 1, "Conv", [8192]], [-1, 1, "Conv", [8192, 3]]]}, "row 1: .*limit of 500,000,000 param"),
        ({"backbone": [[-1, 1, "Conv", [8]], [-1, 20, "nn.Upsample", [None, 2]]]}, "row 1: its map passes the limit"),
        ({"backbone": [[-1, 1, "nn.ZeroPad2d", [1000]]]}, "row 0: its map passes the limit"),
        ({"backbone": [[-1, 1, "Conv", [8]], *[[[-1, -1], 1, "Concat", [1]]] * 40]}, "row 13: its map passes"),
        ({"backbone": [[-1, 1, "nn.Identity", []]] * 1000}, "1001 rows; the limit is 1000"),
        ({"backbone": [[-1, 1, "Conv", ["8"]]]}, r"row 0: cannot build \[-1, 1, 'Conv', \['8'\]\]"),
        ({"backbone": [[-1, 1, "Conv", [8]], [-1, 1, "CBAM", [0]]]}, "row 1: cannot build .* by zero"),
        ({"backbone": [[-1, 1, "Conv"]]}, r"row 0: expected \[from"),
        ({"head": []}, "row 2: the last row"),
    ],
)
def test_mistakes_name_their_row(change, message):
    with pytest.raises(ModelError, match=f"^my.yaml: {message}"):
        Network({**TINY, **change}, CARD, "my.yaml")


def test_a_layer_that_would_never_be_finished_is_stopped(monkeypatch):
    monkeypatch.setattr("sar_yolo.nn.builder.MAX_TENSORS", 50)
    with pytest.raises(ModelError, match=r"row 0: .* in 50 tensors"):
        Network({**TINY, "backbone": [[-1, 1, "ConvStack", [8, 10**9]]]}, CARD)
