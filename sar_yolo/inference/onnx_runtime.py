"""Runs an exported model in ONNX Runtime."""

import json
import os
from pathlib import Path
from threading import Lock

import numpy as np

from sar_yolo.card import Card
from sar_yolo.errors import ModelError
from sar_yolo.host import cpu_count

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # official builds upload usage events; read as the library loads

import onnxruntime


class OnnxRuntime:
    """A serialised ONNX model. `path` only names it in messages."""

    batch = 1

    def __init__(self, model: bytes, path: Path) -> None:
        self._model, self._loading = model, Lock()
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        try:
            metadata = self._session().get_modelmeta().custom_metadata_map
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            raise ModelError(f"{path}: not a usable ONNX model: {error}") from error
        if "format_version" not in metadata:
            raise ModelError(f"{path}: has no sar-yolo metadata; make it with `sar-yolo export`")
        try:
            stored = {key: json.loads(metadata[key]) for key in Card(()).to_dict() if key in metadata}
        except ValueError as error:
            raise ModelError(f"{path}: damaged sar-yolo metadata ({error})") from error
        self.card = Card.from_dict(stored, path)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return self._session().run(None, {"images": images})[0]

    def _session(self) -> onnxruntime.InferenceSession:
        """One that uses the caller's share of the cores."""
        with self._loading:
            if (cores := cpu_count()) not in self._sessions:
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = cores
                options.enable_mem_pattern = False  # a block planned for each shape takes more memory, and no less time
                options.log_severity_level = 4  # failures are raised, and need not be printed as well
                options.add_session_config_entry("session.force_spinning_stop", "1")  # free the cores between tiles
                self._sessions[cores] = onnxruntime.InferenceSession(self._model, options, ["CPUExecutionProvider"])
            return self._sessions[cores]
