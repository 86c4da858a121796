"""Builds layers from Ultralytics' YAML rows, `[from, repeats, module, args]`.

Ultralytics' own `parse_model` cannot learn of a layer that takes several inputs, and evaluates text from the file.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from ultralytics.nn.modules import Conv, Detect

from sar_yolo.errors import ModelError
from sar_yolo.nn.heads import DenseDetect, DepthwiseDetect
from sar_yolo.nn.parts import Parts
from sar_yolo.nn.registry import Takes, find_layer, make_activation
from sar_yolo.nn.spec import MAX_CHANNELS, Scale, anchor_shapes, check_keys

PROBE = 256  # a batch of no images of this side is passed through each new layer, to learn its channels and stride
MAX_PARAMETERS, MAX_TENSORS = 500_000_000, 20_000
MAP_LIMIT = f"its map passes the limit of {4 * MAX_CHANNELS} channels, or of twice the image's side"


class Builder:
    """Holds the result: `layers`, tagged as Ultralytics' models expect, with `saved` and `multiple`."""

    def __init__(self, spec: Mapping[str, Any], parts: Parts) -> None:
        check_keys(spec)
        self._spec, self._parts, self._scale = spec, parts, Scale.of(spec)
        self._rows = spec["backbone"] + spec["head"]
        self._outputs: list[list[torch.Tensor]] = []  # of each row; a pyramid has several
        self.layers = nn.Sequential()
        self.saved: set[int] = set()
        """The rows whose outputs later rows use."""
        self.multiple = 1
        """An image's sides must be multiples of this for its maps to meet again after they are upsampled."""
        self._parameters = self._tensors = 0
        for index in range(len(self._rows)):
            try:
                with register_module_parameter_registration_hook(self._count):
                    self._add(index)
            except IndexError as error:
                raise ModelError(f"row {index}: it names a later row, or lacks an argument") from error
            except ModelError as error:
                raise ModelError(f"row {index}: {error}") from error
            except (TypeError, ValueError, RuntimeError, AssertionError, AttributeError, ArithmeticError) as error:
                cause = str(error).partition("\n")[0][:200]
                raise ModelError(f"row {index}: cannot build {str(self._rows[index])[:100]}: {cause}") from error
        self.layers.train()
        if spec.get("activation"):
            _replace_activation(self.layers, make_activation(str(spec["activation"])))

    def _count(self, module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        """Called before a parameter is given values, so while it takes no memory."""
        self._parameters, self._tensors = self._parameters + parameter.numel(), self._tensors + 1
        if self._parameters > MAX_PARAMETERS or self._tensors > MAX_TENSORS:
            raise ModelError(f"the model passes the limit of {MAX_PARAMETERS:,} parameters in {MAX_TENSORS:,} tensors")

    def _sources(self, index: int) -> list[int]:
        stated = self._rows[index][0]
        return [range(index)[source] for source in (stated if isinstance(stated, list) else [stated])] if index else []

    def _inputs(self, index: int) -> list[torch.Tensor]:
        maps = [x for source in self._sources(index) for x in self._outputs[source]]
        return maps if index else [torch.zeros(0, self._spec["channels"], PROBE, PROBE)]

    def _add(self, index: int) -> None:
        row = self._rows[index]
        if not (isinstance(row, list) and len(row) == 4 and isinstance(row[3], list)):
            raise ModelError("expected [from, repeats, module, [args]]")
        inputs, layer = self._inputs(index), self._make(index)
        strides = [PROBE // x.shape[2] for x in inputs]
        if isinstance(layer, Detect) != (index == len(self._rows) - 1):
            raise ModelError("the last row, and no other, must be a detection head")
        several = isinstance(row[0], list)
        if len(inputs) > len(self._sources(index) or [0]) and several:
            raise ModelError("a pyramid's row must be named alone, as in `-1`, not in a list")
        if isinstance(layer, Detect):
            if not several and len(inputs) == 1:
                raise ModelError("a head takes a list of rows, as in `[-1]`")
            layer.stride = torch.tensor(strides).float()
            layer.bias_init()
        else:
            with torch.no_grad():
                output = layer.eval()(inputs if several or len(inputs) > 1 else inputs[0])
            self._outputs.append(output if isinstance(output, list) else [output])
            _, channels, *sides = self._outputs[-1][0].shape
            if channels > 4 * MAX_CHANNELS or max(sides) > 2 * PROBE:
                raise ModelError(MAP_LIMIT)
            if row[2] != "Decompose" and self._outputs[-1][0].shape[2] > PROBE // max(strides):
                self.multiple = max(self.multiple, *strides)
        layer.i, layer.f, layer.type = index, row[0], row[2]
        layer.np = sum(parameter.numel() for parameter in layer.parameters())
        self.saved.update(self._sources(index) if row[0] != -1 else ())
        self.layers.append(layer)

    def _make(self, index: int) -> Any:
        _, nominal_repeats, name, raw_args = self._rows[index]
        kind, takes = find_layer(str(name))
        scale, inputs = self._scale, self._inputs(index)
        widths = [x.shape[1] for x in inputs]
        repeats = scale.repeats(nominal_repeats)
        words = {"nc": self._spec["nc"], "None": None}
        args: list[Any] = [words.get(arg, arg) if isinstance(arg, str) else arg for arg in raw_args]
        if name == "nn.Upsample" and torch.tensor(args[0] or args[1]).max().item() ** repeats > 2 * PROBE:
            raise ModelError(MAP_LIMIT)  # before it runs, as it takes memory and time even on no images

        if takes is Takes.LEVELS:
            return self._make_head(name, kind, args[1:], widths, repeats if nominal_repeats > 1 else 0)
        if takes is Takes.TWIN:
            shared, branch = self._sources(index)
            if self._sources(branch) != [shared]:
                raise ModelError("Decompose takes [a, b], where row b takes row a")
            twin = self._make(branch) if self._parts.decomposition else None
            return kind(twin, widths[1], PROBE // inputs[1].shape[2], self._spec["channels"])
        if takes is Takes.PARTS:
            args = [widths[0], self._parts]
        elif takes is Takes.INPUT_WIDTH:
            args = [widths[0], *args]
        elif takes is Takes.WIDTHS:
            args = [widths[0], scale.channels(args[0]), *args[1:]]
        elif takes in (Takes.WIDTHS_AND_DEPTH, Takes.PYRAMID):
            first = widths if takes is Takes.PYRAMID else widths[0]
            args, repeats = [first, scale.channels(args[0]), repeats, *args[1:]], 1

        # What Ultralytics' YAMLs leave unsaid, and their weights depend on.
        if name == "C3k2" and scale.name in ("m", "l", "x"):
            args[3:4] = [True]
        if name == "A2C2f" and scale.name in ("l", "x"):
            args += [True, 1.2]
        blocks: list[Any] = [kind(*args) for _ in range(repeats)]
        if name == "SPPF" and len(args) <= 3:
            for block in blocks:
                block.cv1.act = Conv.default_act
        return nn.Sequential(*blocks) if repeats > 1 else blocks[0]

    def _make_head(self, name: str, kind: Any, args: list[Any], widths: list[int], towers: int) -> Detect:
        nc, bins = self._spec["nc"], self._spec.get("reg_max", 16)
        if name == "AnchorDetect":
            options = {"towers": towers} | dict(*args)
            return kind(nc, ch=widths, shapes=anchor_shapes(self._spec), parts=self._parts, **options)
        if name == "LightDetect":
            return kind(nc, *args, bins=bins, ch=widths, parts=self._parts)
        if name == "v10Detect":
            return kind(nc, widths)
        depthwise = any(row[2] in ("C3k2", "A2C2f", "C2fCIB") for row in self._rows)
        return (DepthwiseDetect if depthwise else DenseDetect)(nc, bins, bool(self._spec.get("end2end")), widths)


def _replace_activation(network: nn.Module, activation: nn.Module) -> None:
    """Swap Ultralytics' default activation in these layers only, where its own builder changes it for all."""
    for module in list(network.modules()):
        if getattr(module, "act", None) is Conv.default_act:
            module.act = activation
