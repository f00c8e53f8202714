"""Formats tables as LaTeX, for the booktabs package."""

import re
from collections.abc import Iterable, Sequence

# After a row's `\\`, an unbraced `[` or `*` would be read as its argument.
ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
MINUS_SIGN = re.compile(r"(?<![^\s(])-(?=\d)")


def escape_text(text: str) -> str:
    """Return LaTeX source that prints `text` literally, on one line and with true minus signs."""
    return MINUS_SIGN.sub("$-$", " ".join(text.split()).translate(ESCAPES))


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]], caption: str) -> str:
    """Return a `table` environment. `header`, `rows` and `caption` are plain text."""
    header_line, *row_lines = (rf"    {' & '.join(map(escape_text, row))} \\" for row in (header, *rows))
    lines = [
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{escape_text(caption)}}}",
        rf"  \begin{{tabular}}{{{'l' * len(header)}}}",
        r"    \toprule",
        header_line,
        r"    \midrule",
        *row_lines,
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
