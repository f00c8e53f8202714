"""Escaping of CSV cells that a spreadsheet would evaluate as formulas."""

import re

FORMULA_PREFIX = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def escape_formula(cell: object) -> object:
    """Prefix an apostrophe to `cell` if it is a string that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA_PREFIX.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` added to `cell`."""
    return cell[1:] if cell.startswith("'") and FORMULA_PREFIX.match(cell) else cell
