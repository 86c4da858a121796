"""The layers that a model YAML may name, and how each takes its arguments. A YAML can name nothing else."""

import ast
from enum import Enum, auto

from torch import nn
from ultralytics.nn import modules

from sar_yolo.errors import ModelError, suggest
from sar_yolo.nn.anchor_head import AnchorDetect
from sar_yolo.nn.attention import CBAM, Attention, CoordinateAttention
from sar_yolo.nn.bifpn import BiFPN
from sar_yolo.nn.decomposition import Decompose
from sar_yolo.nn.heads import LightDetect
from sar_yolo.nn.layers import Add, ConvStack, Residual, ResNetStage


class Takes(Enum):
    """What the builder passes to a layer besides the row's own arguments."""

    NOTHING = auto()
    INPUT_WIDTH = auto()
    """The input's channels, first."""
    WIDTHS = auto()
    """The input's channels, then the row's first argument scaled as the output's."""
    WIDTHS_AND_DEPTH = auto()
    """As above, then the row's repeats, which the layer stacks itself."""
    PYRAMID = auto()
    """The channels of each input, then the row's first argument scaled, then its repeats."""
    PARTS = auto()
    """The input's channels, and the model's parts."""
    TWIN = auto()
    """A fresh copy of the row that gives its second input."""
    LEVELS = auto()
    """A head: the classes, the channels of each input, and what the YAML's top level says of heads."""


def _stock(names: str, takes: Takes) -> dict[str, tuple[type[nn.Module], Takes]]:
    return {
        name: (getattr(nn, name[3:]) if name[:3] == "nn." else getattr(modules, name), takes) for name in names.split()
    }


LAYERS: dict[str, tuple[type[nn.Module], Takes]] = {
    **_stock("Concat ResNetLayer nn.Identity nn.Upsample nn.MaxPool2d nn.AvgPool2d nn.ZeroPad2d", Takes.NOTHING),
    **_stock("nn.BatchNorm2d", Takes.INPUT_WIDTH),
    **_stock(
        "Conv Conv2 ConvTranspose DWConv DWConvTranspose2d GhostConv RepConv Focus Bottleneck GhostBottleneck SPP SPPF "
        "RepNCSPELAN4 ELAN1 ADown AConv SPPELAN PSA SCDown nn.Conv2d nn.ConvTranspose2d",
        Takes.WIDTHS,
    ),
    **_stock(
        "BottleneckCSP C1 C2 C2f C3k2 C3 C3TR C3Ghost C3x RepC3 C2fPSA C2fCIB C2PSA A2C2f", Takes.WIDTHS_AND_DEPTH
    ),
    **_stock("Detect v10Detect", Takes.LEVELS),
    "Add": (Add, Takes.NOTHING),
    "Residual": (Residual, Takes.INPUT_WIDTH),
    "ResNetStage": (ResNetStage, Takes.WIDTHS_AND_DEPTH),
    "ConvStack": (ConvStack, Takes.WIDTHS),
    "BiFPN": (BiFPN, Takes.PYRAMID),
    "CBAM": (CBAM, Takes.INPUT_WIDTH),
    "CoordinateAttention": (CoordinateAttention, Takes.INPUT_WIDTH),
    "Attention": (Attention, Takes.PARTS),
    "Decompose": (Decompose, Takes.TWIN),
    "LightDetect": (LightDetect, Takes.LEVELS),
    "AnchorDetect": (AnchorDetect, Takes.LEVELS),
}
ACTIVATIONS = ("ReLU", "ReLU6", "LeakyReLU", "SiLU", "GELU", "ELU", "Mish", "Hardswish")


def find_layer(name: str) -> tuple[type[nn.Module], Takes]:
    if name not in LAYERS:
        raise ModelError(f"unknown layer {name!r}{suggest(name, LAYERS)}")
    return LAYERS[name]


def make_activation(text: str) -> nn.Module:
    """An activation from `ReLU`, `nn.ReLU()` or `torch.nn.LeakyReLU(0.1)`. The text is parsed, never evaluated."""
    try:
        node = ast.parse(text.strip(), mode="eval").body
        call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
        name = ast.unparse(call.func).removeprefix("torch.").removeprefix("nn.")
        if name not in ACTIVATIONS:
            raise ModelError(f"unknown activation {text!r}{suggest(name, ACTIVATIONS)}")
        options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
        activation = getattr(nn, name)(*map(ast.literal_eval, call.args), **options)
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError) as error:
        raise ModelError(f"activation {text[:100]!r} is not a name with plain arguments") from error
    activation.inplace = name == "ReLU"  # the only one whose gradient does not need its input
    return activation
