"""Turns a deployed network into ONNX, in memory."""

import io
import json
import warnings
from pathlib import Path

import onnx
import torch
from ultralytics.utils.export.engine import torch2onnx

from sar_yolo.errors import ModelError
from sar_yolo.nn.network import Deployed
from sar_yolo.version import __version__

OPSET, OPSETS = 17, range(14, 21)


def to_onnx(deployed: Deployed, path: Path, opset: int = OPSET) -> bytes:
    """A model for any batch and image size, with its card in the metadata as JSON values. `path` is for messages."""
    buffer = io.BytesIO()
    axes = {"images": {0: "batch", 2: "height", 3: "width"}, "output0": {0: "batch", 2: "anchors"}}
    try:
        with warnings.catch_warnings(action="ignore"):
            torch2onnx(deployed.cpu(), torch.zeros(1, 1, 256, 256), buffer, opset, dynamic=axes)
    except (RuntimeError, ValueError) as error:
        raise ModelError(f"{path}: the model cannot be exported at opset {opset}: {str(error)[:200]}") from error
    model = onnx.load_from_string(buffer.getvalue())
    model.producer_name, model.producer_version = "sar-yolo", __version__
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in deployed.card.to_dict().items()})
    return model.SerializeToString()
