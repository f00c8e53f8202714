"""Names of the training, validation and test partitions, in a split column or a directory tree."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from scenetree.datasets.entries import EVALUATION, Entry
from scenetree.datasets.table import parse_split
from scenetree.datasets.text import split_words

TRAINING = "train"
VALIDATION = "validation"
PARTITIONS = {
    **dict.fromkeys(("train", "training", "trainval"), TRAINING),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "devel", "development"), VALIDATION),
    **dict.fromkeys(("test", "testing", "eval", "evaluate", "evaluation", "holdout", "heldout"), EVALUATION),
}
GENERIC_WORDS = ("set", "data", "split", "audio")


def get_partition(name: str) -> str:
    """Return TRAINING, VALIDATION or EVALUATION for a name such as "Test set", and "" for any other."""
    return PARTITIONS.get("".join(word for word in split_words(name) if word not in GENERIC_WORDS), "")


@lru_cache
def parse_partition(text: str) -> str:
    """Return the partition or the fold number in `text`, or "" if it is empty; otherwise raise ValueError."""
    try:
        return get_partition(text) or parse_split(text)
    except ValueError:
        raise ValueError(
            f"a fold or split must be a whole number, train, validation or test; got {text!r}"
        ) from None


def resolve_partitions(entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
    """Replace TRAINING and VALIDATION in each entry's `fold`, and return the entries and notes.

    Cross-validation takes the role of a validation partition, so that partition joins the training data.
    If it is the only held-out partition, it becomes the evaluation part.
    """
    folds = {entry.fold for entry in entries}
    is_held_out = TRAINING in folds and EVALUATION not in folds
    replacements = {TRAINING: "", VALIDATION: EVALUATION if is_held_out else ""}
    notes = []
    if VALIDATION in folds and is_held_out:
        notes.append("there is no test partition, so the validation partition is the evaluation part")
    elif {TRAINING, VALIDATION} <= folds:
        notes.append("the training and validation partitions are cross-validated together")
    return [
        replace(entry, fold=replacements[entry.fold]) if entry.fold in replacements else entry
        for entry in entries
    ], notes
