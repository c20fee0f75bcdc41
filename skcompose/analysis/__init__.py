"""The pipeline from audio to reports. The estimators are not imported here, because scikit-learn is slow to import."""

from .clips import Clip
from .inspection import Inspection
from .report import Report, Turn
from .separation import Separation
from .stream import Stream

__all__ = ["Clip", "Inspection", "Report", "Separation", "Stream", "Turn"]
