"""Reports as tables, as other tools' labels, and as a page. Labels and file names always stay text."""

from .page import to_html, to_html_index
from .tables import report_rows, to_csv, to_json, turn_rows
from .text import escape_unprintable as escape_unprintable
from .timelines import UNKNOWN as UNKNOWN
from .timelines import to_audacity, to_elan, to_rttm, to_textgrid

__all__ = [
    "report_rows",
    "to_audacity",
    "to_csv",
    "to_elan",
    "to_html",
    "to_html_index",
    "to_json",
    "to_rttm",
    "to_textgrid",
    "turn_rows",
]
