"""`scenetree summarize`: each class's share of the time, by site and by hour or day."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from scenetree.cli.arguments import parse_zone, validate_plot_path
from scenetree.datasets.predicted_windows import read_predicted_windows
from scenetree.reporting.time_shares import compute_site_hours, write_share_table


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `scenetree summarize` to `parser`."""
    parser.add_argument("csv", type=Path, help="the output of `scenetree predict --timestamps`")
    parser.add_argument("--by", choices=("hour", "day"), default="hour", help="the period of a table row")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="write a day-by-hour plot")
    parser.add_argument(
        "--timezone", type=parse_zone, metavar="ZONE", help="convert the times, as to Europe/Berlin or UTC+2"
    )


def main(options: Namespace) -> None:
    """Write the table to standard output as CSV, and the plot to `options.plot`."""
    validate_plot_path(options.plot)
    labels, windows_by_site = read_predicted_windows(options.csv)
    sites = [compute_site_hours(windows, len(labels), options.timezone) for windows in windows_by_site]
    if options.plot:  # first, because a reader such as `head` ends the command during the table
        from scenetree.reporting.time_share_plot import write_share_plot  # matplotlib is slow to import

        write_share_plot(options.plot, sites, labels)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    write_share_table(sys.stdout, sites, labels, options.by)
