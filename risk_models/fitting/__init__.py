"""Fitting and validation. Only the `fit` and `validate` commands import this: it needs the `fit` extra."""
