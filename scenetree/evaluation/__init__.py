"""Metrics, confidence intervals and comparisons, computed from stored predictions."""

DIGITS = 6  # stored decimals: enough that rounding again for display does not change the result
