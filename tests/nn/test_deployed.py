import pytest
import torch

from sar_yolo.card import Card
from sar_yolo.nn.heads import DeployedDetect
from sar_yolo.nn.network import Deployed, Network


@pytest.mark.parametrize("head", [["LightDetect", ["nc", 8, True]], ["LightDetect", ["nc", 8]], ["Detect", ["nc"]]])
def test_a_deployed_head_decodes_as_the_trained_one_does(head):
    torch.manual_seed(0)
    backbone = [[-1, 1, "Conv", [8, 3, 8]], [-1, 1, "Conv", [16, 3, 2]]]
    network = Network({"reg_max": 8, "backbone": backbone, "head": [[[0, 1], 1, *head]]}, Card(("a", "b"))).eval()
    for parameter in (each for each in network.parameters() if each.requires_grad):
        torch.nn.init.normal_(parameter, std=0.4)
    deployed, images = Deployed(network), torch.rand(2, 1, 64, 96)
    assert isinstance(deployed.network.head, DeployedDetect)
    torch.testing.assert_close(deployed(images), network(images)[0], atol=1e-3, rtol=1e-4)
