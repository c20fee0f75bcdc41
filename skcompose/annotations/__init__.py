"""Labels that users already have: label tracks, RTTM, TextGrid and ELAN files, spreadsheets, and file names."""

from .enrolment import load_labels, load_list
from .file_names import load_named
from .spans import Span, read_spans

__all__ = ["Span", "load_labels", "load_list", "load_named", "read_spans"]
