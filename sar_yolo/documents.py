"""YAML that is safe to read: plain data, of a bounded size even with its aliases written out."""

import logging
import re
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from sar_yolo.errors import SarYoloError

log = logging.getLogger(__name__)

MAX_YAML_BYTES = 1 << 20
MAX_DEPTH = 100
SMALL_NUMBER = re.compile(r"\d+[eE]-\d+")  # PyYAML follows YAML 1.1, where 1e-3 is text


class _PastLimit(Exception):
    pass


class _Loader(yaml.SafeLoader):
    """Measures each node before anything is built from it. Aliases can make a few lines stand for gigabytes."""

    def __init__(self, content: bytes, path: Path) -> None:
        super().__init__(content)
        self._path, self._depth, self._deepest, self._size = path, 0, 0, 0
        self._measures: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        before, deepest = self._size, self._deepest
        self._deepest = self._depth = self._depth + 1
        self._check()
        is_alias = self.check_event(yaml.AliasEvent)
        node: Any = super().compose_node(parent, index)
        if is_alias:
            size, levels = self._measures.get(node, (0, MAX_DEPTH))  # one inside its own anchor has no end
            self._size, self._deepest = before + size, self._depth + levels
        else:
            is_plain = isinstance(node, yaml.ScalarNode) and not node.style
            if is_plain and index is not None and SMALL_NUMBER.fullmatch(node.value):  # a key has no index
                node.tag = "tag:yaml.org,2002:float"
            self._size += max(len(node.value), 1) if isinstance(node, yaml.ScalarNode) else 1
            self._measures[node] = self._size - before, self._deepest - self._depth
            self._warn_of_repeats(node)
        self._check()
        self._depth, self._deepest = self._depth - 1, max(deepest, self._deepest)
        return node

    def _check(self) -> None:
        if self._deepest > MAX_DEPTH:
            raise _PastLimit(f"nested past the limit of {MAX_DEPTH} levels")
        if self._size > MAX_YAML_BYTES:
            raise _PastLimit(f"its aliases expand past the limit of {MAX_YAML_BYTES >> 20} MB for a YAML file")

    def _warn_of_repeats(self, node: yaml.Node) -> None:
        if isinstance(node, yaml.MappingNode):
            keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            for key in (key for key, count in keys.items() if count > 1 and key != "<<"):
                log.warning("%s: the key %r is given more than once, and only the last counts", self._path, key)


def read_yaml(path: Path, failure: type[SarYoloError]) -> dict[str, Any]:
    """The mapping in a YAML file. Raises `failure` for anything else."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_YAML_BYTES + 1)
        if len(text) > MAX_YAML_BYTES:
            raise _PastLimit(f"larger than the limit of {MAX_YAML_BYTES >> 20} MB for a YAML file")
        content = _Loader(text, path).get_single_data()
    except OSError as error:
        raise failure(f"{path}: {error.strerror}") from error
    except _PastLimit as error:
        raise failure(f"{path}: {error}") from error
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise failure(f"{path}: not valid YAML: {line}{error.problem}") from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # the last three from tags like !!bool
        raise failure(f"{path}: not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise failure(f"{path}: expected a YAML mapping of keys to values")
    return {str(key): value for key, value in content.items()}
