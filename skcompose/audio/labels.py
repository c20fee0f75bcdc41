"""Validation of the labels of recordings, before NumPy coerces them to one dtype."""

from __future__ import annotations

from numbers import Number
from typing import Any

import numpy as np


def _is_missing(label: Any) -> bool:
    is_nan = label != label  # For pandas' NA, the comparison returns NA.
    return label is None or not isinstance(is_nan, (bool, np.bool_)) or bool(is_nan)


def check_labels(labels: Any) -> None:
    """Refuse a missing label, and a mixture of text and numbers, in which 1 and "1" would become one."""
    label_array = np.asarray(labels).astype(object) if hasattr(labels, "__array__") else np.asarray(labels, object)
    label_by_type = {}
    for index, label in enumerate(label_array.ravel().tolist()):
        if _is_missing(label):
            raise ValueError(f"The label of recording {index} is missing ({label}): no label may be None or NaN.")
        label_by_type["text" if isinstance(label, str) else "number" if isinstance(label, Number) else "other"] = label
    if "text" in label_by_type and len(label_by_type) > 1:
        first, second, *_ = label_by_type.values()
        raise ValueError(f"Labels must be all text or all numbers, but these hold {first!r} and {second!r}.")
