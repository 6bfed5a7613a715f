"""Fitting and validating models on a site's own table of patients."""
