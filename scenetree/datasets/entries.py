"""The common representation of every data source."""

from dataclasses import dataclass, field
from pathlib import Path

EVALUATION = "eval"


@dataclass(frozen=True)
class Entry:
    """A labeled file, or a labeled region of one. Times are seconds from the start of the file."""

    path: str  # as written in the annotation
    location: Path
    label: str  # empty in an evaluation part that is published without labels
    group: str = ""  # from an explicit group column only
    fold: str = ""  # a number, EVALUATION, or empty if scenetree assigns the folds
    start: float = 0
    end: float | None = None  # None is the end of the file
    excluded: tuple[tuple[float, float], ...] = ()  # (start, end) spans that must not be used
    columns: dict[str, str] = field(default_factory=dict)  # metadata, by lowercase column name
    source_location: str = ""  # file and line of the annotation, for messages
    site: str = ""  # from a site column or a site directory


@dataclass(frozen=True)
class Listing:
    """The entries of a data source, and a record of how it was interpreted."""

    entries: list[Entry]
    # Fold name -> (training paths, test paths), for official splits that are not a k-fold partition.
    folds: dict[str, tuple[set[str], set[str]]] = field(default_factory=dict)
    known_leaks: frozenset[str] = frozenset()  # groups that span several official folds
    column_roles: dict[str, str] = field(default_factory=dict)  # column name -> how it was interpreted
    unlabeled_count: int = 0  # files, rows or regions without a label, which are not among `entries`
    notes: list[str] = field(default_factory=list)
