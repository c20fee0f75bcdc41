"""The compiled inner loops of the solvers."""
