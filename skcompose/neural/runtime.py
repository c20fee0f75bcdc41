"""ONNX Runtime sessions, with telemetry disabled."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Any

WEIGHTS_DIRECTORY = Path(__file__).parent

# ONNX Runtime reads this variable once, on import. It then creates no uploader, event store or device identifier.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def create_session(path: str | os.PathLike[str]) -> Any:
    """Return a thread-safe CPU session for the model at `path`. External data is resolved relative to that file."""
    import onnxruntime

    # The variable has no effect if the application imported ONNX Runtime first, or on Windows' ETW backend.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # `n_jobs` parallelizes the work, and rounding must not depend on the core count.
    options.enable_mem_pattern = False  # A memory pattern would be cached for every input length.
    return onnxruntime.InferenceSession(os.fspath(path), options, providers=["CPUExecutionProvider"])


@cache
def load_bundled_session(file_name: str) -> Any:
    """Return the shared session of a model in `WEIGHTS_DIRECTORY`."""
    return create_session(WEIGHTS_DIRECTORY / file_name)
