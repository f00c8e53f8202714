"""Checks for annotations that are invalid or contradict each other."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from math import inf

from scenetree.datasets.entries import Entry
from scenetree.errors import DataError, format_bullet_list

OVERLAP_TOLERANCE_SECONDS = 0.5  # region boundaries are drawn by hand
MAX_REPORTED_ERRORS = 100
SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0|SPILL|CALC)!)")


def raise_errors(heading: str, errors: Sequence[str]) -> None:
    """Raise a DataError that lists the first MAX_REPORTED_ERRORS of `errors`, if there are any."""
    if errors:
        omitted = (
            [f"and {len(errors) - MAX_REPORTED_ERRORS} more"] if len(errors) > MAX_REPORTED_ERRORS else []
        )
        raise DataError(format_bullet_list(heading, [*errors[:MAX_REPORTED_ERRORS], *omitted]))


def validate_label(label: str) -> None:
    """Raise ValueError if `label` is the result of a failed spreadsheet formula."""
    if SPREADSHEET_ERROR.fullmatch(label):
        raise ValueError(f"the label is the spreadsheet error {label}; correct it or clear it")


def normalize_name(text: str) -> str:
    """Return a key for `text` that ignores case, spacing, Unicode form and a final period."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def find_ambiguities(entries: Sequence[Entry], columns: Sequence[str] = ()) -> list[str]:
    """Return a message for each contradiction in `entries`, including spellings in the metadata `columns`."""
    errors = _find_spelling_variants(entries, "label", [entry.label for entry in entries])
    errors += _find_spelling_variants(entries, "group", [entry.group for entry in entries])
    for name in columns:
        errors += _find_spelling_variants(entries, name, [entry.columns.get(name, "") for entry in entries])
    if any(entry.fold.isdecimal() for entry in entries):
        errors += [
            f"{entry.source_location}: no fold, though others have one" for entry in entries if not entry.fold
        ]
    return errors + _find_label_conflicts(entries)


def _find_spelling_variants(entries: Sequence[Entry], name: str, values: Sequence[str]) -> list[str]:
    """Report values such as "Park" and "park", which may be a typo or two names."""
    first_locations: dict[str, str] = {}
    for entry, value in zip(entries, values, strict=True):
        first_locations.setdefault(value, entry.source_location)
    variants = defaultdict(list)
    for value, source_location in first_locations.items():
        variants[normalize_name(value)].append(f"{source_location}: {name} {value!r}")
    return [
        f"{' and '.join(spellings)} differ only in letter case, spacing or punctuation; "
        "use one spelling, or distinct names"
        for spellings in variants.values()
        if len(spellings) > 1
    ]


def _find_label_conflicts(entries: Sequence[Entry]) -> list[str]:
    errors, latest_ending = [], None
    for entry in sorted(entries, key=lambda entry: (str(entry.location), entry.start)):
        if latest_ending is None or latest_ending.location != entry.location:
            latest_ending = entry
            continue
        overlap = min(latest_ending.end or inf, entry.end or inf) - entry.start
        if overlap > OVERLAP_TOLERANCE_SECONDS and entry.label != latest_ending.label:
            errors.append(
                f"{latest_ending.source_location} and {entry.source_location}: overlapping regions of "
                f"{entry.path} are labeled {latest_ending.label!r} and {entry.label!r}"
            )
        latest_ending = max(latest_ending, entry, key=lambda entry: entry.end or inf)
    return errors
