"""YAML that is safe to read."""

from pathlib import Path
from typing import Any

import yaml

from sar_yolo.errors import SarYoloError

MAX_YAML_BYTES = 1 << 20


def read_yaml(path: Path, failure: type[SarYoloError]) -> dict[str, Any]:
    """The mapping in a YAML file. Raises `failure` for anything else."""
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise failure(f"{path}: larger than the limit of {MAX_YAML_BYTES >> 20} MB for a YAML file")
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise failure(f"{path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise failure(f"{path}: not valid YAML: {line}{error.problem}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise failure(f"{path}: not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise failure(f"{path}: expected a YAML mapping of keys to values")
    return {str(key): value for key, value in content.items()}
