"""The detection network, and the form in which it is deployed."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import nn
from ultralytics.nn.tasks import BaseModel, DetectionModel
from ultralytics.utils.torch_utils import initialize_weights

from sar_yolo.card import Card
from sar_yolo.errors import ModelError, UsageError
from sar_yolo.nn.anchor_head import AnchorDetect
from sar_yolo.nn.attention import Attention
from sar_yolo.nn.builder import Builder
from sar_yolo.nn.decomposition import Decompose, Decomposed
from sar_yolo.nn.heads import DeployedDetect, Head
from sar_yolo.nn.parts import PART_NAMES, Parts, read_parts


class Network(DetectionModel):
    """Ultralytics' detection model, built by our builder. It takes one band, whatever its first layer does."""

    def __init__(self, spec: Mapping[str, Any], card: Card, source: str | Path = "model") -> None:
        """`spec` is a model YAML's content, and `source` names it in messages."""
        BaseModel.__init__(self)  # `DetectionModel.__init__` would run Ultralytics' builder
        self.yaml = {"channels": 1, **spec, "nc": len(card.names)}
        self.card = card
        self.names = dict(enumerate(card.names))
        try:
            self.parts = Parts(**read_parts(spec.get("parts"), spec.get("baseline")))
            built = Builder(self.yaml, self.parts)
        except (ModelError, UsageError) as error:
            raise ModelError(f"{source}: {error}") from error
        self.model, self.save, self.multiple = built.layers, sorted(built.saved), built.multiple
        self.stride: torch.Tensor = self.head.stride
        initialize_weights(self)

    @property
    def head(self) -> Any:
        """One of our heads, or a stock one."""
        return self.model[-1]

    def predict(self, x: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        return super().predict(x if self.yaml["channels"] == 1 else x.expand(-1, 3, -1, -1), *args, **kwargs)

    def decompose(self, images: torch.Tensor) -> tuple[Any, Decomposed | None]:
        """The usual output, and the training-only maps of the `decomposition` part if it is on."""
        block = next((layer for layer in self.model if isinstance(layer, Decompose)), None)
        if block is None:
            return self.predict(images), None
        seen = []
        with block.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
            output = self.predict(images)
        return output, block.split(seen[0], images.shape[2:])

    def loss(self, batch: dict[str, torch.Tensor], preds: None = None) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        """The trainer sets `criterion`."""
        return self.criterion(*self.decompose(batch["img"]), batch)

    def idle_settings(self) -> set[str]:
        """The parts and gains that have no effect on this network as it is built."""
        head, parts = self.head, self.parts
        extras = list(head.extras) if isinstance(head, Head) else []
        decomposes = any(isinstance(layer, Decompose) for layer in self.model)
        active = {
            **dict.fromkeys((*PART_NAMES, "mine"), isinstance(head, Head)),
            "attention": any(isinstance(module, Attention) for module in self.modules()),
            "decomposition": decomposes,
            **dict.fromkeys(("orthogonality", "reconstruction"), decomposes and parts.decomposition),
            **dict.fromkeys(("focal_alpha", "focal_gamma"), isinstance(head, Head) and parts.cls_loss == "focal"),
            "gmm_ignore": isinstance(head, Head) and parts.assigner == "gmm",
            "fit_anchors": isinstance(head, AnchorDetect),
            "dfl": not isinstance(head, AnchorDetect),
            "obj": "objectness" in extras,
            "quality": "quality" in extras,
            "density": "density" in extras,
        }
        return {name for name, has_effect in active.items() if not has_effect}


class Deployed(nn.Module):
    """A frozen, fused copy of a network that meets the `Runtime` contract for images of any size.

    With `half` its layers compute in FP16. Its input, box decoding and output stay FP32, as FP16 steps by a whole pixel
    above 1024.
    """

    def __init__(self, network: Network, half: bool = False) -> None:
        super().__init__()
        self.card, self.precision = network.card, torch.float16 if half else torch.float32
        self.network = deepcopy(network).float().eval()
        for layer in self.network.model:
            if isinstance(layer, Decompose):
                layer.twin = layer.decoder = None  # type: ignore[assignment]
        self.network.fuse(verbose=False).requires_grad_(False)
        if DeployedDetect.suits(self.network.head):
            self.network.model[-1] = DeployedDetect(self.network.head)
        self.network.head.export = True
        for layer in (*self.network.model[:-1], *self.network.head.children()):
            layer.to(self.precision)
        self.multiple = max(network.multiple, 32)
        self.eval()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        right, bottom = (self._padding(images.shape[axis]) for axis in (3, 2))
        return self.network(nn.functional.pad(images, (0, right, 0, bottom)).to(self.precision))

    def _padding(self, side: int) -> int:
        """Up to whole cells, and to 64 pixels: training never shows a map one cell thick, and one gives false ships.

        It is all arithmetic, since tracing would fix a comparison.
        """
        whole = side + (self.multiple - side % self.multiple) % self.multiple
        return whole + 32 * (32 // whole) - side


def measure(network: Network, size: int = 640) -> tuple[int, float]:
    """The parameters and GFLOPs of a network as it is deployed. A multiplication and an addition count as two."""
    from torch.utils.flop_counter import FlopCounterMode  # which loads Triton

    deployed = Deployed(network)
    parameters = sum(parameter.numel() for parameter in deployed.parameters())
    with FlopCounterMode(display=False) as counter:
        deployed.to("meta")(torch.empty(1, 1, size, size, device="meta"))
    return parameters, counter.get_total_flops() / 1e9
