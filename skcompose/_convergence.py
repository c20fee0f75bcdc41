"""The solvers' warning. It is imported on first use, because importing scikit-learn would slow every command."""

from sklearn import exceptions


class ConvergenceWarning(exceptions.ConvergenceWarning):
    """A solver reached `max_iter` before `tol`. A filter for scikit-learn's warning of this name applies to it."""
