"""The HTML report, text tables, plots and timelines."""
