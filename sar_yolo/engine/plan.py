"""An ablation plan, read and checked whole before any of it is trained."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sar_yolo.catalog import DEFAULT_MODEL, find_model
from sar_yolo.documents import read_yaml
from sar_yolo.engine.settings import parse_value, training_settings
from sar_yolo.engine.weights import open_network, refuse_unfit
from sar_yolo.errors import DataError, SarYoloError, suggest

KEYS = ("data", "model", "budget", "seeds", "settings", "variants", "out")
BUDGETS = ("epochs", "iterations", "time")
RESERVED = (*BUDGETS, "seed", "project", "name", "patience")


@dataclass(frozen=True)
class Variant:
    """A row of the table. `settings` include the plan's own, and its budget."""

    name: str
    model: Path
    settings: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    data: list[str]
    budget: dict[str, Any]
    seeds: list[int]
    variants: list[Variant]
    out: Path


def read_plan(path: Path) -> Plan:
    """Paths in a plan are relative to its folder."""
    content = read_yaml(path, DataError)

    def require(condition: object, problem: str) -> None:
        if not condition:
            raise DataError(f"{path}: {problem}")

    def beside(name: object) -> str:
        local = path.parent / Path(str(name)).expanduser()
        return str(local.resolve()) if local.exists() else str(name)

    for key in content:
        require(key in KEYS, f"unknown key {key!r}{suggest(key, KEYS)}")
    data, budget, seeds = content.get("data"), content.get("budget"), content.get("seeds", [0])
    seeds = list(range(seeds)) if type(seeds) is int and seeds <= 1000 else seeds
    require(data, "`data` must name the data set")
    require(
        isinstance(budget, dict) and len(budget) == 1 and set(budget) <= set(BUDGETS),
        "`budget` must be one of {epochs: N}, {iterations: N} or {time: HOURS}",
    )
    require(
        seeds and isinstance(seeds, list) and all(type(s) is int and s >= 0 and seeds.count(s) == 1 for s in seeds),
        "`seeds` must be a count, or a list of different whole numbers",
    )
    require(content.get("variants") and isinstance(content["variants"], dict), "`variants` must map names to settings")

    variants = []
    for name, own in content["variants"].items():
        layers = [content.get("settings") or {}, own or {}]
        require(
            all(isinstance(layer, dict) for layer in layers), f"{name}: settings must be a mapping of keys to values"
        )
        settings = {str(key): value for layer in layers for key, value in layer.items()}
        for key in settings:
            require(key not in RESERVED, f"{name}: may not set {key!r}, as every run has the plan's budget and seeds")
        model = beside(settings.pop("model", content.get("model", DEFAULT_MODEL)))
        settings = {  # YAML reads 1e-3 as text
            key: parse_value(key, value) if isinstance(value, str) else value
            for key, value in (settings | content["budget"] | {"patience": 0}).items()
        }
        if isinstance(settings.get("pretrained"), str):
            settings["pretrained"] = beside(settings["pretrained"])
        try:
            source = find_model(model, ".yaml")
            network = open_network(source)
            refuse_unfit(network, training_settings(network.yaml, settings) | {"model": str(source)}, settings)
        except SarYoloError as error:
            raise DataError(f"{path}: {name}: {error}") from error
        variants.append(Variant(str(name), source, settings))
    out = path.parent / Path(str(content["out"])).expanduser() if content.get("out") else Path("runs", path.stem)
    sources = [beside(entry) for entry in (data if isinstance(data, list) else [data])]
    return Plan(sources, content["budget"], seeds, variants, out)
