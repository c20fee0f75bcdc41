"""The base class of every estimator: parameter validation and versioned saved state."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from ._formats import State, add_format_version, migrate_state
from ._parallel import limit_blas_threads
from ._rules import Rule


def draw_seed(random_state: Any, previous_seed: int | None = None) -> int:
    """Return an integer seed for `random_state`. For None or a RandomState, any `previous_seed` is reused."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if previous_seed is not None:
        return previous_seed
    return int((random_state or np.random.RandomState()).randint(2**31))


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose saved state consists of parameters and plain arrays.

    Every derived object, such as a solver, is a `cached_property`. It is never saved, and is cleared whenever the
    model changes.
    """

    _rules: ClassVar[dict[str, Rule]] = {}

    def _check_parameters(self) -> None:
        for name, rule in self._rules.items():
            if not rule.accepts(value := getattr(self, name)):
                rule.check_value(f"The {name!r} parameter of {type(self).__name__}", value)

    def _is_cached_property(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), cached_property)

    def _clear_cache(self) -> None:
        for name in list(filter(self._is_cached_property, vars(self))):
            delattr(self, name)

    @contextmanager
    def _atomic_update(self) -> Iterator[Self]:
        """Yield a copy to modify, and adopt its state on success. An exception leaves the model unchanged."""
        self._check_parameters()
        model = copy.copy(self)
        with limit_blas_threads():
            yield model
        self.__dict__ = model.__dict__

    def set_params(self, **params: Any) -> Any:
        """Set parameters, as in scikit-learn.

        Parameters
        ----------
        **params : dict

        Returns
        -------
        self
        """
        self._clear_cache()
        return super().set_params(**params)

    def __dir__(self) -> list[str]:
        """Skip cached properties, which scikit-learn's implementation would evaluate."""
        names = (name for name in object.__dir__(self) if not self._is_cached_property(name))
        return [name for name in names if name.startswith("_") or hasattr(self, name)]

    def _get_state(self) -> State:
        return {name: value for name, value in dict(vars(self)).items() if not self._is_cached_property(name)}

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self._get_state())
        return duplicate

    def __getstate__(self) -> State:
        return add_format_version(self._get_state())

    def __setstate__(self, state: State) -> None:
        self.__dict__.update(migrate_state(state))


class PretrainedEstimator(Estimator):
    """An estimator that uses only pretrained networks, and so works without `fit`."""

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Validate the parameters. Nothing is learned, and no file is read.

        Parameters
        ----------
        X, y : ignored

        Returns
        -------
        self
        """
        self._check_parameters()
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
