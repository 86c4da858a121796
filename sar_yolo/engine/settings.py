"""The `key=value` settings that each mode takes. One that would have no effect is refused."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

from ultralytics.cfg import check_cfg, smart_value
from ultralytics.utils import DEFAULT_CFG_DICT

from sar_yolo.datasets.crops import Augmentation
from sar_yolo.errors import ModelError, UsageError, suggest
from sar_yolo.nn.parts import PART_NAMES, read_parts
from sar_yolo.nn.spec import Scale

OURS: dict[str, Any] = {
    **asdict(Augmentation()),
    "mine": 0.0,  # the share of each epoch that looks again at the last one's worst false alarms
    "finish": 0.0,  # the last share of the run, whose crops are less distorted
    "band": None,  # by name or number, in place of a data YAML's
    "size": None,  # the YAML's scale
    "resize": False,  # resize whole images to `imgsz`, as the YOLO papers do, and not crop them at their own resolution
    "hold": 0.3,  # the share of the run before the learning rate starts to fall
    "steps": None,  # or the shares of the run at which it drops to a tenth
    "iterations": None,  # a length for the run in batches, in place of `epochs`
    "size_range": None,  # the smallest and largest side that each batch is resized to
}
# Ultralytics' settings that the trainer honours, with our defaults where they differ.
TRAIN: dict[str, Any] = {
    **{
        key: DEFAULT_CFG_DICT[key]
        for key in (
            "epochs", "time", "patience", "device", "workers", "seed", "deterministic", "amp", "fraction", "freeze",
            "multi_scale", "cos_lr", "box", "cls", "dfl", "cls_pw", "val", "plots", "save", "save_period", "verbose",
            "project", "name",
        )
    },
    "imgsz": 192, "batch": 32, "nbs": None, "pretrained": None, "iou": 0.6,
    "optimizer": "Muon", "lr0": 0.008, "lrf": 0.0, "momentum": 0.9, "weight_decay": 0.05, "warmup_epochs": 0.3,
    **OURS,
}  # fmt: skip
OPTIMIZERS = ("Muon", "SGD", "MuSGD", "Adam", "AdamW", "Adamax", "NAdam", "RAdam", "RMSprop")
SHARES = (
    "scale", "focus", "fliplr", "flipud", "transpose", "speckle", "rotate", "shrink", "paste", "scenery", "mine",
    "finish", "hold", "fraction",
)  # fmt: skip
POSITIVE = ("epochs", "time", "lr0", "fraction")
WHOLE = ("imgsz", "batch", "nbs", "iterations")
NOT_NEGATIVE = ("clutter", "ramp", "gain", "gamma", "seed", "workers", "warmup_epochs", "box", "cls", "dfl")
BELOW = {"momentum": 1, "seed": 2**31, "imgsz": 10_000}
OPTIONAL = (
    "time", "device", "freeze", "project", "name", "nbs", "pretrained", "band", "size", "steps", "iterations",
    "size_range",
)  # fmt: skip
# Ways to say the same thing. The user's way replaces the recipe's.
RIVALS = (
    (("epochs",), ("iterations",)),
    (("hold", "lrf", "cos_lr"), ("steps",)),
    (("multi_scale",), ("size_range",)),
    (("cls_pw",), ("class_weights",)),
)
CHANGEABLE_ON_RESUME = ("epochs", "time", "patience", "device", "workers", "plots", "save_period", "verbose")


def parse_value(key: str, text: str) -> Any:
    """A value from the command line, read as Ultralytics reads it."""
    return text if key in ("project", "name", "size", "band") else smart_value(text)


def refuse_others(given: Collection[str], allowed: Collection[str], mode: str) -> None:
    for key in given:
        if key in allowed:
            continue
        if key in DEFAULT_CFG_DICT or key in OURS or key in PART_NAMES:
            raise UsageError(f"the setting {key!r} has no effect on `{mode}` in sar-yolo; leave it out")
        raise UsageError(f"unknown setting {key!r}{suggest(key, allowed)}")


def training_settings(spec: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Every training setting: the user's, over the recipe in the model's YAML, over the defaults.

    The parts that either of the first two names are gathered under `parts`.
    """
    refuse_others(given, (*TRAIN, *PART_NAMES), "train")
    if given.get("size") is not None:
        if given["size"] not in (sizes := list(spec.get("scales") or ())):
            raise UsageError(f"this model has no size {given['size']!r}{suggest(str(given['size']), sizes)}")
        spec = {**spec, "scale": given["size"]}
    recipes = spec.get("recipe") or {}
    recipe = recipes.get(Scale.of(spec).name, {}) if spec.get("scales") and isinstance(recipes, dict) else recipes
    if not isinstance(recipe, dict):
        raise ModelError("the model's `recipe` must map settings to values")
    refuse_others(recipe, (*TRAIN, *PART_NAMES), "train")
    settings = {**TRAIN, **recipe, **given}
    for group in RIVALS:
        chosen = [choice for choice in group if any(given.get(key) is not None for key in choice)]
        if len(chosen) > 1:
            first, second = (next(key for key in choice if key in given) for choice in chosen)
            raise UsageError(f"the setting {first!r} has no effect beside {second!r}; give one or the other")
        if chosen:
            settings |= {key: TRAIN.get(key) for choice in group if choice not in chosen for key in choice}
    parts = read_parts({key: settings.pop(key) for key in PART_NAMES if key in settings}, spec.get("baseline"))

    # What a recipe ties to a setting follows the user's change of that setting.
    if "cls_loss" in given and parts["cls_loss"] != "focal" and "cls_pw" not in given:
        settings["cls_pw"] = TRAIN["cls_pw"]
    if settings["time"] and not given.keys() & {"epochs", "iterations"}:
        settings |= {"epochs": 1_000_000, "iterations": None}  # the clock alone ends the run
    settings["nbs"] = settings["nbs"] or settings["batch"]  # no accumulation unless it is asked for
    if isinstance(settings["freeze"], tuple):
        settings["freeze"] = list(settings["freeze"])  # Ultralytics passes over a tuple
    name = str(settings["optimizer"])
    known = {option.lower(): option for option in OPTIMIZERS} | {"auto": "Muon"}
    if name.lower() not in known:
        raise UsageError(f"unknown optimizer {name!r}{suggest(name, OPTIMIZERS)}")
    settings["optimizer"] = known[name.lower()]
    if settings["optimizer"] != "Muon" and "weight_decay" not in {**recipe, **given}:
        settings["weight_decay"] = DEFAULT_CFG_DICT["weight_decay"]  # ours is decoupled, and far too much for SGD
    check_values(settings)
    if settings["size_range"] and "size_range" not in given:
        growth = settings["imgsz"] / recipe.get("imgsz", TRAIN["imgsz"])
        settings["size_range"] = [max(round(side * growth), 32) for side in settings["size_range"]]
    return settings | {"parts": parts}


def _are_numbers(values: Any, low: float, high: float) -> bool:
    return isinstance(values, list | tuple) and all(type(v) in (int, float) and low <= v <= high for v in values)


def check_values(settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        if value is None and key in OPTIONAL:
            continue
        number = isinstance(value, int | float) and not isinstance(value, bool)
        if key in SHARES and not (number and 0 <= value <= 1):
            raise UsageError(f"{key}={value}: expected a number from 0 to 1")
        if key in POSITIVE and not (number and value > 0):
            raise UsageError(f"{key}={value}: expected a number above 0")
        if key in WHOLE and not (number and isinstance(value, int) and value > 0):
            raise UsageError(f"{key}={value}: expected a whole number above 0")
        if key in NOT_NEGATIVE and not (number and value >= 0):
            raise UsageError(f"{key}={value}: expected a number, 0 or more")
        if key == "resize" and not isinstance(value, bool):
            raise UsageError(f"{key}={value}: expected true or false")
        if key in BELOW and not (number and value < BELOW[key]):
            raise UsageError(f"{key}={value}: expected a number below {BELOW[key]}")
        if key == "steps" and not _are_numbers(value, 0, 1):
            raise UsageError(f"{key}={value}: expected shares of the run, such as [0.5,0.75]")
        if key == "size_range" and not (_are_numbers(value, 32, 8192) and len(value) == 2 and value[0] <= value[1]):
            raise UsageError(f"{key}={value}: expected the smallest and largest side, such as [640,1216]")
        if value is None:
            raise UsageError(f"the setting {key!r} needs a value")
    try:
        check_cfg({key: value for key, value in settings.items() if key not in OURS and value is not None})
    except (TypeError, ValueError) as error:
        raise UsageError(str(error)) from error
