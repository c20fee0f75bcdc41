"""Escaping of user-supplied text."""

from __future__ import annotations

from typing import Any


def escape_unprintable(text: Any) -> str:
    """Replace line breaks, terminal control codes and other unprintable characters by backslash escapes."""
    return "".join(c if c.isprintable() or c in "\u00a0\u200c\u200d\u3000" else ascii(c)[1:-1] for c in str(text))
