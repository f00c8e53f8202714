"""`scenetree use`: write a recipe's overrides into params.yaml."""

from argparse import ArgumentParser, Namespace

from scenetree.config.recipes import Recipe, Table, list_document_names, load_document
from scenetree.config.yaml_text import format_value
from scenetree.pipeline import paths
from scenetree.pipeline.recipes import RECIPES, use_recipe
from scenetree.pipeline.workspace import require_current_layout

EVERYDAY_RECIPES = ("quick", "pretrained", "compact", "best")


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("recipe", nargs="?", help="omit it to list the recipes")


def main(options: Namespace) -> None:
    """Switch to `options.recipe` and print the changed parameters, or list the recipes."""
    require_current_layout()
    if not options.recipe:
        print(format_recipe_list())
        return
    for parameter, (old_value, new_value) in use_recipe(options.recipe).items():
        print(f"{parameter}: {format_value(old_value)} -> {format_value(new_value)}")
    print(f"params.yaml now holds {options.recipe}. Next: dvc repro")


def format_recipe_list() -> str:
    """List EVERYDAY_RECIPES, then the user's and other recipes, then those that a paper's table runs."""
    tables = [load_document(Table, paths.TABLES, name) for name in list_document_names(paths.TABLES)]
    table_recipes = {row.recipe for table in tables for row in table.rows.values()} - set(EVERYDAY_RECIPES)
    names = list_document_names(RECIPES)
    paper_names = [name for name in names if name.removesuffix("-cpu") in table_recipes]
    sections = {
        "Everyday recipes": [name for name in EVERYDAY_RECIPES if name in names],
        "Other recipes": [name for name in names if name not in (*EVERYDAY_RECIPES, *paper_names)],
        "The papers' experiments": paper_names,
    }
    lines = {name: f"  {name:25} {load_document(Recipe, RECIPES, name).about}" for name in names}
    return "\n\n".join(
        "\n".join([f"{title}:", *(lines[name] for name in section)])
        for title, section in sections.items()
        if section
    )
