"""Self-contained HTML pages: one to review and correct a recording's turns, and an index of such pages."""

from .documents import to_html as to_html
from .documents import to_html_index as to_html_index
