"""Validation rules for parameters."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rule:
    """A predicate on a parameter's value, and the description of valid values that error messages use."""

    accepts: Callable[[Any], bool]
    description: str

    def as_optional(self) -> Rule:
        """Return a rule that also accepts None."""
        return Rule(lambda value: value is None or self.accepts(value), f"None or {self.description}")

    def check_value(self, name: str, value: Any) -> None:
        """Raise a ValueError that names the parameter and its value, unless the rule accepts `value`."""
        if not self.accepts(value):
            raise ValueError(f"{name} must be {self.description}, not {value!r}.")


def _is_numeric(value: Any, numeric_type: type) -> bool:
    return isinstance(value, numeric_type) and not isinstance(value, bool)


def require_integer(minimum: int, maximum: float = np.inf) -> Rule:
    """Return a rule for integers from `minimum` to `maximum`, inclusive."""
    description = f"an integer of at least {minimum}" + (f" and at most {maximum}" if maximum < np.inf else "")
    return Rule(lambda value: _is_numeric(value, Integral) and minimum <= value <= maximum, description)


def require_number(*, above: float = -np.inf, at_least: float = -np.inf, at_most: float = np.inf) -> Rule:
    """Return a rule for finite real numbers. `above` is an exclusive bound, and the other two are inclusive."""
    description = f"a number above {above}" if above > -np.inf else f"a number of at least {at_least}"
    return Rule(
        lambda x: _is_numeric(x, Real) and math.isfinite(x) and at_least <= x <= at_most and x > above,
        description + (f" and at most {at_most}" if at_most < np.inf else ""),
    )


def require_one_of(*options: str) -> Rule:
    """Return a rule for the strings in `options`."""
    return Rule(lambda value: isinstance(value, str) and value in options, f"one of {', '.join(map(repr, options))}")


def require_instance(expected_type: Any, description: str) -> Rule:
    """Return a rule for instances of `expected_type`."""
    return Rule(lambda value: isinstance(value, expected_type), description)


FLAG = require_instance((bool, np.bool_), "True or False")
N_JOBS = Rule(lambda value: _is_numeric(value, Integral) and value != 0, "an integer other than 0").as_optional()
SEED = Rule(
    lambda value: isinstance(value, np.random.RandomState) or require_integer(0).accepts(value),
    "a seed or a RandomState",
).as_optional()
