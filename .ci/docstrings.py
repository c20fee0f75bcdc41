"""Fails unless every public function and method documents its parameters and what it returns."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from types import ModuleType

from numpydoc.validate import validate

import skcompose

# A missing docstring, a wrong section, and parameters or returns that are missing, unknown or without a type.
CHECKS = {"GL06", "GL07", "GL08", "PR01", "PR02", "PR04", "PR10", "RT01", "YD01"}


def public_names(module: ModuleType) -> Iterator[str]:
    for name in module.__all__:
        value = getattr(module, name)
        path = f"{module.__name__}.{name}"
        if inspect.ismodule(value):
            yield from public_names(value)
        elif inspect.isfunction(value):
            yield path
        elif inspect.isclass(value):
            if inspect.isfunction(value.__init__) and not hasattr(value, "__dataclass_fields__"):
                yield path
            for member, method in inspect.getmembers(value, inspect.isroutine):
                ours = (getattr(method, "__module__", None) or "").startswith("skcompose")
                if ours and (member == "__call__" or not member.startswith("_")):
                    yield f"{path}.{member}"


if __name__ == "__main__":
    errors = [
        f"{name}: {message}"
        for name in public_names(skcompose)
        for code, message in validate(name)["errors"]
        if code in CHECKS
    ]
    sys.exit("\n".join(errors) or None)
