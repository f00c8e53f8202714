"""`scenetree table`: run a paper's table as DVC experiments, and print it beside the published one."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML, YAMLError

from scenetree.config.recipes import Table, load_document
from scenetree.errors import ParameterError
from scenetree.pipeline import paths
from scenetree.pipeline.experiments import read_predictions, read_scores, run_experiment
from scenetree.pipeline.recipes import RECIPES, apply_overrides, resolve_overrides
from scenetree.pipeline.workspace import require_current_layout
from scenetree.reporting.paper_table import format_paper_table


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("name", help="a file in recipes/tables, such as phan-table3")
    parser.add_argument("--cpu", action="store_true", help="use each recipe's -cpu variant")
    parser.add_argument(
        "-S",
        "--set-param",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an override for all rows",
    )
    parser.add_argument("--format", choices=("text", "latex"), default="text")


def main(options: Namespace) -> None:
    """Run one experiment per recipe of the table `options.name`, and print the results."""
    require_current_layout()
    table = load_document(Table, paths.TABLES, options.name)
    shared_overrides, suffix = dict(map(_parse_override, options.set_param)), "-cpu" if options.cpu else ""
    overrides_by_recipe = {
        row.recipe: resolve_overrides(RECIPES, row.recipe + suffix) | shared_overrides
        for row in table.rows.values()
    }
    for overrides in overrides_by_recipe.values():
        apply_overrides(paths.PARAMS, overrides)  # validates all recipes before the first experiment starts
    summaries, predictions = {}, {}
    for recipe, overrides in overrides_by_recipe.items():
        experiment = run_experiment(recipe + suffix, overrides)
        summaries[recipe], predictions[recipe] = read_scores(experiment), read_predictions(experiment)[0]
    print(format_paper_table(table, summaries, predictions, is_latex=options.format == "latex"), end="")


def _parse_override(argument: str) -> tuple[str, Any]:
    name, separator, raw_value = argument.partition("=")
    is_path = name in ("dataset.path", "dataset.corrections")
    if separator:
        with suppress(YAMLError):
            return name, raw_value if is_path else YAML(typ="safe", pure=True).load(raw_value)
    raise ParameterError(f"-S must be NAME=VALUE, such as cnn.epochs=10; got {argument!r}")
