"""The network that a run starts from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ultralytics.utils import LOGGER

from sar_yolo.card import Card
from sar_yolo.catalog import MODELS, find_model
from sar_yolo.datasets.anchors import box_sizes, fit_anchors
from sar_yolo.datasets.splits import TrainingData
from sar_yolo.documents import read_yaml
from sar_yolo.errors import ModelError, UsageError
from sar_yolo.nn.anchor_head import AnchorDetect
from sar_yolo.nn.checkpoint import load_checkpoint
from sar_yolo.nn.network import Network
from sar_yolo.nn.parts import CHOICES
from sar_yolo.nn.spec import Scale

# By a head's coding, the assigners whose positives it can reach. None is a head with no anchors.
ASSIGNERS = {None: ("tal", "gmm"), "yolov3": ("yolov3", "tal", "gmm"), "yolov5": ("yolov5", "yolov3", "tal", "gmm")}


@dataclass(frozen=True)
class Blueprint:
    """What a model YAML says, for where its layers are not needed. A `Network` has both of these too."""

    yaml: dict[str, Any]
    card: Card


def read_blueprint(path: Path) -> Network | Blueprint:
    """The network in a checkpoint, or a YAML's blueprint."""
    if path.suffix.lower() == ".pt":
        return load_checkpoint(path).network
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise ModelError(f"{path}: expected a model YAML or a .pt checkpoint")
    return Blueprint(read_yaml(path, ModelError), Card(names=("ship",)))


def open_network(path: Path) -> Network:
    """The network in a checkpoint, or an untrained one from a YAML."""
    given = read_blueprint(path)
    return given if isinstance(given, Network) else Network(given.yaml, given.card, path)


def starting_weights(model: Path, given: Network | Blueprint, pretrained: str | bool | None) -> Network | None:
    """The network whose weights a run takes over: `pretrained` if it is a file, else `model` if that is trained."""
    if isinstance(pretrained, str):
        return load_checkpoint(find_model(pretrained, ".pt")).network
    if isinstance(given, Network):
        return None if pretrained is False else given
    if not pretrained:
        return None
    if model.parent != MODELS:
        raise UsageError(f"{model} has no bundled weights; name a file with pretrained=FILE")
    return load_checkpoint(find_model(model.stem, ".pt")).network


def configure(given: Network | Blueprint, names: tuple[str, ...], settings: Mapping[str, Any]) -> Network:
    """An untrained network like `given`, for the classes `names`, at the size and with the parts in `settings`."""
    spec = given.yaml | {"parts": (given.yaml.get("parts") or {}) | settings["parts"]}
    spec |= {"scale": settings["size"]} if settings["size"] else {}
    resize = settings["imgsz"] if settings["resize"] else None
    return Network(spec, replace(given.card, names=names, iou=settings["iou"], resize=resize), settings["model"])


def refuse_unfit(given: Network | Blueprint, settings: Mapping[str, Any], named: Collection[str]) -> None:
    """Refuse settings that cannot work with this model, and any `named` by the user that would have no effect."""
    network = configure(given, given.card.names, settings)
    if idle := sorted(network.idle_settings().intersection(named)):
        raise UsageError(f"the setting {idle[0]!r} has no effect on {Path(settings['model']).name} with these parts")
    if settings["size"] not in (None, Scale.of(given.yaml).name) and settings["model"].lower().endswith(".pt"):
        raise UsageError(f"{settings['model']}: weights cannot change size; train the model's YAML at that size")
    frozen, rows = settings["freeze"], len(network.model)
    if not all(type(row) is int and 0 <= row < rows for row in (frozen if isinstance(frozen, list) else [frozen or 0])):
        raise UsageError(f"freeze={frozen}: expected a count of rows, or a list of rows, below {rows}")
    head, parts = network.head, network.parts
    if parts.assigner not in (usable := ASSIGNERS.get(getattr(head, "coding", None), CHOICES["assigner"])):
        raise UsageError(f"assigner={parts.assigner} does not suit this head; choose from {', '.join(usable)}")
    if parts.fit_anchors and parts.assigner in ("retinanet", "ssd"):
        raise UsageError(f"assigner={parts.assigner} needs anchors larger than their stride; give fit_anchors=off")


def check_class_weights(network: Network, names: tuple[str, ...]) -> None:
    if (weights := network.parts.class_weights) and len(weights) != len(names):
        raise UsageError(f"class_weights needs one number for each class: {', '.join(names)}")


def starting_network(
    given: Network | Blueprint, source: Network | None, data: TrainingData, settings: Mapping[str, Any]
) -> Network:
    """The configured network, with its anchors, and whatever fits of the weights of `source`."""
    network = configure(given, data.names, settings)
    check_class_weights(network, data.names)
    if rows := _anchors(network, source, data, settings):
        network = Network(network.yaml | {"anchors": rows}, network.card)
    if source is not None:
        loaded, total, share = transfer(source, network)
        if not loaded:
            raise ModelError(f"{settings['pretrained']}: none of its weights fit {settings['model']}")
        LOGGER.info(f"Loaded {loaded} of {total} weight tensors ({share:.0%} of the values) from the pretrained model")
    return network


def _anchors(
    network: Network, source: Network | None, data: TrainingData, settings: Mapping[str, Any]
) -> list[list[float]] | None:
    """Anchors to replace the YAML's: those that pretrained box predictors have learnt with, or else fitted ones."""
    if not isinstance(head := network.head, AnchorDetect):
        return None
    trained = source.head if source else None
    if isinstance(trained, AnchorDetect) and not settings["parts"].get("fit_anchors"):
        ours, theirs = ([p.shape for p in each.cv2.parameters()] for each in (head, trained))
        if ours == theirs and trained.steps == head.steps:
            LOGGER.info("Keeping the pretrained model's anchors")
            return [[side for shape in level for side in shape] for level in trained.shapes]
    if not network.parts.fit_anchors:
        return None
    counts = [len(level) for level in head.shapes]
    sizes = box_sizes([item.sample for item in data.train], network.card)
    anchors = fit_anchors(sizes, sum(counts), ", ".join(settings["data"]), settings["seed"])
    LOGGER.info(f"Fitted {sum(counts)} anchors to the training boxes, with a mean IoU of {anchors.mean_iou:.2f}")
    return anchors.rows(counts)


def transfer(source: Network, target: Network) -> tuple[int, int, float]:
    """Copy every tensor whose name and shape fit. Returns how many did, of how many, and their share of the values."""
    # Ultralytics' `load` may swap in the source's class branch, after which the network no longer matches its YAML.
    wanted = {name: value for name, value in target.state_dict().items() if value.is_floating_point()}
    offered = source.state_dict()
    if source.yaml["channels"] > target.yaml["channels"]:  # summed filters answer to grey as they did before
        first = next(iter(offered))
        offered[first] = offered[first].sum(dim=1, keepdim=True)
    if source.head.nc == 1:  # every class starts as the one that is known
        classes, branch = target.head.nc, f"model.{target.head.i}.cv3."
        for name in wanted.keys() & offered.keys():
            if name.startswith(branch) and len(wanted[name]) == len(offered[name]) * classes:
                offered[name] = offered[name].repeat_interleave(classes, 0)
    fitting = {name: value for name, value in offered.items() if name in wanted and value.shape == wanted[name].shape}
    target.load_state_dict(fitting, strict=False)
    values = [sum(tensor.numel() for tensor in group.values()) for group in (fitting, wanted)]
    return len(fitting), len(wanted), values[0] / values[1]
