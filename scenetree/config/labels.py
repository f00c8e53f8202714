"""Reserved label values."""

UNKNOWN_LABEL = "unknown"  # the predicted label of a rejected recording
