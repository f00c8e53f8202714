"""The role of each column of an annotation table, from its name and its values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scenetree.datasets.entries import EVALUATION
from scenetree.datasets.partitions import TRAINING, VALIDATION, get_partition
from scenetree.datasets.text import split_words
from scenetree.datasets.times import CLOCK_FORMATS, CLOCK_TIME, SECONDS_PER_UNIT

# Role -> column names without spaces and punctuation, in order of precedence.
ALIASES = {
    "path": (
        *(
            "path",
            "filepath",
            "audiopath",
            "audiofilepath",
            "wavpath",
            "relativepath",
            "fullpath",
            "beginpath",
        ),
        *("file", "filename", "audiofile", "audiofilename", "wavfile", "soundfile", "fname", "slicefilename"),
        *("beginfile", "audio", "wav", "recording", "clip"),
    ),
    "label": (
        *(
            "label",
            "labels",
            "labelname",
            "class",
            "classname",
            "classlabel",
            "category",
            "scene",
            "scenelabel",
        ),
        *("eventlabel", "annotation", "species", "commonname", "tag", "target", "classid", "labelid"),
    ),
    "group": ("group", "groupid", "groupname"),
    "site": (
        *(
            "site",
            "siteid",
            "sitename",
            "sitecode",
            "location",
            "locationid",
            "locationname",
            "recordingsite",
        ),
        *("recordinglocation", "locality", "place", "station", "stationid", "venue", "srcfile", "fsid"),
    ),
    "fold": ("fold", "foldid", "foldnumber", "cvfold", "kfold"),
    "split": ("split", "partition", "datasplit"),
}
TIME_ALIASES = {
    "start": ("start", "begin", "onset", "from", "tmin", "t0"),
    "end": ("end", "stop", "finish", "to", "tmax"),
    "duration": ("duration", "dur", "length"),
    "offset": ("offset",),  # the end after an onset, as in DCASE; the start before a duration, as in NeMo
}
SAMPLE_UNITS = ("sample", "samples", "frame", "frames")
TIME_QUALIFIERS = ("time", "t", "in", "at", "clip", "segment", "seg", "region", "event", "label", "scene")
TIME_WORDS = {"start", "begin", "onset", "end", "stop", "offset", "duration", "length", "time", "timestamp"}
SPLIT_WORDS = {"split", "fold", "partition", "subset", "train", "training", "test", "val", "valid", "holdout"}
AMBIGUOUS_SPLIT_NAMES = ("set", "subset", "dataset", "part", "usage", "phase")  # the values decide
MAX_SPLIT_VALUES = 50
# Boolean columns: name -> (partition if true, partition if false).
SPLIT_FLAGS = {
    **dict.fromkeys(("test", "istest", "holdout", "isholdout", "iseval"), (EVALUATION, TRAINING)),
    **dict.fromkeys(("istrain", "istraining"), (TRAINING, EVALUATION)),
    **dict.fromkeys(("isval", "isvalidation"), (VALIDATION, TRAINING)),
}
BOOLEANS = {
    "1": True,
    "true": True,
    "yes": True,
    "x": True,
    "0": False,
    "false": False,
    "no": False,
    "": False,
}
TIMESTAMP = re.compile(r"\d+[-/. ]\w+[-/. ]\d|\d{8}|[\d:.]+ ?[ap]m$", re.IGNORECASE)

type ColumnValues = Mapping[str, set[str]]  # column name -> its distinct non-empty cells


@dataclass
class Schema:
    """The interpretation of a table's columns."""

    columns: dict[str, str] = field(default_factory=dict)  # role -> column name
    units: dict[str, str] = field(default_factory=dict)  # time column name -> unit in its name, or ""
    split_values: dict[str, str] = field(
        default_factory=dict
    )  # lowercase cell of a boolean split -> partition
    dropped: set[str] = field(default_factory=set)  # column names that are not kept as metadata

    def get_cell(self, cells: Mapping[str, str], role: str) -> str:
        """Return the cell of the column with `role`, or "" if there is no such column."""
        return cells.get(self.columns.get(role, ""), "")

    def get_metadata_names(self, names: Sequence[str]) -> list[str]:
        """Return those of the column `names` that are kept in `Entry.columns`."""
        consumed = {name for role, name in self.columns.items() if role not in ("site", "split", "device")}
        return [name for name in names if name not in consumed | self.dropped]

    def describe_columns(self, names: Sequence[str]) -> dict[str, str]:
        """Return the role of each of the column `names`, for display."""
        roles = {name: "not used" if name in self.dropped else "metadata" for name in names}
        for role, name in self.columns.items():
            roles[name] = f"{role} ({self.units[name] or 'seconds'})" if name in self.units else role
        return roles

    def find_unused_columns(self, names: Sequence[str]) -> list[str]:
        """Return a note for each metadata column among `names` that is named like a time or a split."""
        notes = []
        for name in self.get_metadata_names(names):
            words = {*split_words(name), _parse_time_name(name)[0]}
            if name in self.columns.values():
                continue
            if words & TIME_WORDS:
                notes.append(f"column {name!r} is kept as metadata; only start and end select part of a file")
            elif words & SPLIT_WORDS:
                notes.append(f"column {name!r} is kept as metadata; only split and fold hold rows out")
        return notes


def get_column_key(name: str) -> str:
    """Return `name` as it is listed in ALIASES."""
    return "".join(split_words(name))


def find_columns(names: Sequence[str], role: str) -> list[str]:
    """Return those of the column `names` that could have `role`, in order of precedence."""
    if role in TIME_ALIASES:
        return [name for name in names if _parse_time_name(name)[0] == role]
    matches = [name for name in names if get_column_key(name) in ALIASES[role]]
    return sorted(matches, key=lambda name: (name != role, ALIASES[role].index(get_column_key(name))))


def infer_schema(names: Sequence[str], rows: Sequence[Mapping[str, str]]) -> Schema:
    """Assign roles to the column `names`, given the table's `rows`.

    Raises:
        ValueError: If two columns compete for a role, or times are in an unsupported unit.
    """
    values = {name: {row[name] for row in rows} - {""} for name in names}
    schema = Schema()
    for role in ("path", "group", "site", "fold", "split"):
        if matches := [name for name in find_columns(names, role) if values[name] or name == role != "site"]:
            schema.columns[role] = matches[0]
    if labels := find_columns(names, "label"):
        schema.columns["label"] = _choose_column("label", _drop_class_indices(labels, values, rows))
    keys = {get_column_key(name): name for name in names}
    if "scenelabel" in keys:  # TAU Urban Acoustic Scenes
        for role, key in (("site", "identifier"), ("device", "sourcelabel")):
            if key in keys and role not in keys:
                schema.columns.setdefault(role, keys[key])
    if "slicefilename" in keys and "fsid" in keys:  # UrbanSound8K: offsets into the source recording
        schema.dropped |= {"start", "end"}
    _assign_time_columns(schema, {name: values[name] for name in schema.get_metadata_names(names)})
    if "split" not in schema.columns:
        _assign_split_column(schema, {name: values[name] for name in schema.get_metadata_names(names)})
    return schema


def _choose_column(role: str, candidates: Sequence[str]) -> str:
    if role in candidates:
        return role
    if len(candidates) > 1:
        raise ValueError(
            f"the columns {' and '.join(map(repr, candidates))} could each be the {role}; "
            f"rename one to {role!r}"
        )
    return candidates[0]


def _drop_class_indices(
    names: list[str], values: ColumnValues, rows: Sequence[Mapping[str, str]]
) -> list[str]:
    """Drop empty label columns, and integer ones that map one-to-one to a column of class names."""
    if "label" in names:
        return names
    names = [name for name in names if values[name]] or names[:1]
    text_names = [name for name in names if not all(value.isdecimal() for value in values[name])]
    if len(text_names) != 1:
        return text_names or names
    (text_name,) = text_names

    def is_index(name: str) -> bool:
        pairs = {(row[name], row[text_name]) for row in rows if row[name] and row[text_name]}
        return name != text_name and len(pairs) == len(values[name]) == len(values[text_name])

    return [name for name in names if not is_index(name)]


def _parse_time_name(name: str) -> tuple[str, str]:
    """Return the role and the unit of a column such as "Start time (ms)"; the role is "" for others."""
    unit = next((clock_format for clock_format in CLOCK_FORMATS if clock_format in name), "")
    words = split_words(name.replace(unit, ""))
    if words and (words[-1] in SECONDS_PER_UNIT or words[-1] in SAMPLE_UNITS):
        unit = words.pop()
    key = "".join(word for word in words if word not in TIME_QUALIFIERS)
    for role, aliases in TIME_ALIASES.items():
        # Headers are lowercase, so "StartTime" and "startMs" arrive as one word.
        pattern = rf"(?:{'|'.join(TIME_QUALIFIERS)})?(?:{'|'.join(aliases)})(?:time)?"
        if match := re.fullmatch(rf"{pattern}({'|'.join([*SECONDS_PER_UNIT, *SAMPLE_UNITS])})?", key):
            return role, match[1] or unit
    return "", ""


def _contains_offsets(cells: set[str]) -> bool:
    """Return whether `cells` can be offsets into a file, as opposed to dates or names."""
    return any(re.match(r"-?[.,]?\d", cell) and not TIMESTAMP.match(cell) for cell in cells)


def _assign_time_columns(schema: Schema, values: ColumnValues) -> None:
    candidates = {
        role: [
            name
            for name in find_columns(list(values), role)
            if name in ("start", "end") or _contains_offsets(values[name])
        ]
        for role in TIME_ALIASES
    }
    starts, ends, durations, offsets = candidates.values()
    if offsets and starts and not (ends or durations or any("onset" in name for name in starts)):
        raise ValueError(f"the column {offsets[0]!r} is ambiguous; rename it to 'end' if it ends the region")
    if any("onset" in name for name in starts):
        ends = ends or offsets
    elif ends or durations:
        starts = starts or offsets
    if not (starts and (ends or durations)):
        # On its own, "duration" describes the whole file, "stop" may be a bus stop and 14:30 a time of day.
        starts, ends = ([name for name in names if _is_lone_offset(name, values)] for names in (starts, ends))
        durations = []
    for role, names in (("start", starts), ("end", ends), ("duration", [] if ends else durations)):
        if names:
            name = schema.columns[role] = _choose_column(role, _drop_sample_counts(names))
            schema.units[name] = _parse_time_name(name)[1]


def _is_lone_offset(name: str, values: ColumnValues) -> bool:
    is_explicit = bool(re.search("start|begin|onset|end", name))
    return name in ("start", "end") or (is_explicit and not all(map(CLOCK_TIME.fullmatch, values[name])))


def _drop_sample_counts(names: list[str]) -> list[str]:
    if remaining := [name for name in names if _parse_time_name(name)[1] not in SAMPLE_UNITS]:
        return remaining
    raise ValueError(f"the column {names[0]!r} counts samples or frames; convert it to seconds")


def _assign_split_column(schema: Schema, values: ColumnValues) -> None:
    """Find a split column by its values, whatever its name. "train" alone can be a scene."""
    candidates = []
    for name, cells in values.items():
        is_flag = get_column_key(name) in SPLIT_FLAGS and all(cell.lower() in BOOLEANS for cell in cells)
        partitions = set(map(get_partition, cells)) - {""} if len(cells) <= MAX_SPLIT_VALUES else set()
        has_split_name = get_column_key(name) in AMBIGUOUS_SPLIT_NAMES
        is_named = partitions - {TRAINING} and (TRAINING in partitions or has_split_name)
        if cells and (is_flag or is_named):
            candidates.append(name)
    if candidates:
        name = schema.columns["split"] = _choose_column("split", candidates)
        if not any(map(get_partition, values[name])):
            if_true, if_false = SPLIT_FLAGS[get_column_key(name)]
            schema.split_values = {text: if_true if value else if_false for text, value in BOOLEANS.items()}
