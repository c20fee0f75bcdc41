"""Sparse non-negative coders, which take arrays and return arrays."""

from typing import TYPE_CHECKING

from ._problem import Coder, Problem
from .batched import BatchedCoder
from .convolutive import ConvolutiveCoder
from .frame import FrameCoder
from .multiplicative import MultiplicativeCoder

if TYPE_CHECKING:
    from .._convergence import ConvergenceWarning

__all__ = [
    "BatchedCoder",
    "Coder",
    "ConvergenceWarning",
    "ConvolutiveCoder",
    "FrameCoder",
    "MultiplicativeCoder",
    "Problem",
]


def __getattr__(name: str) -> type:
    if name != "ConvergenceWarning":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .._convergence import ConvergenceWarning

    return ConvergenceWarning
