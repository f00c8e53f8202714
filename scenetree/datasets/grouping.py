"""Group the clips that must stay on one side of a split."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import IntEnum

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from scenetree.audio.segmentation import Clip
from scenetree.datasets.recordings import DEVICE, Recordings
from scenetree.datasets.sessions import RecordedFile, find_sessions
from scenetree.errors import format_bullet_list

NO_KEY = -1
MAX_LISTED_COPIES = 20
MAX_PADDING_SECONDS = 0.25  # that a codec adds to a copy


class Rule(IntEnum):
    """What makes clips one group, from coarse to fine."""

    GROUP = 0  # the manifest's group column
    SITE = 1
    SESSION = 2
    FILE = 3
    BLOCK = 4  # a contiguous block of time


RULES = {rule.name.lower(): rule for rule in Rule}


class Grouper:
    """Computes the groups of `recordings` under a rule that may differ from clip to clip.

    Copies and overlapping clips are one group under every rule.

    Args:
        recordings: The clips to group.
        first_rule: The coarsest rule in use. Under `Rule.GROUP`, nothing is inferred for a clip that has an
            explicit group. Rules finer than `Rule.SITE` ignore explicit groups.

    Attributes:
        keys: For each rule but `Rule.BLOCK`, each clip's key, shape (clip_count,), or `NO_KEY`.
        is_inferred: Whether each clip's group is inferred, shape (clip_count,).
    """

    def __init__(self, recordings: Recordings, first_rule: Rule = Rule.GROUP) -> None:
        clips, entries = recordings.clips, recordings.entries
        files = [
            RecordedFile(entry.location, info.length / info.rate, (entry.site, entry.columns.get(DEVICE, "")))
            for entry in entries
            for info in [recordings.files[entry.location].audio_info]
        ]
        sessions = find_sessions(files)
        members = [sessions.get(file) for file in files]
        self.first_rule = first_rule
        self.keys = {
            Rule.GROUP: encode_keys(entry.group or None for entry in entries),
            Rule.SITE: encode_keys(entry.site or None for entry in entries),
            Rule.SESSION: encode_keys(member and member.session for member in members),
            Rule.FILE: encode_keys(clip.content_hash for clip in clips),
        }
        self.is_inferred = (self.keys[Rule.GROUP] == NO_KEY) | (first_rule != Rule.GROUP)
        self._labels = [entry.label for entry in entries]
        self._positions = [
            (member.start_time if member else 0, entry.path, clip.start)
            for member, entry, clip in zip(members, entries, clips, strict=True)
        ]
        self._fixed_links = [np.array(_link_shared_audio(recordings), int).reshape(-1, 2).T]
        if first_rule <= Rule.SITE:
            self._fixed_links.append(_link_keys(self.keys[Rule.GROUP]))

    def compute_groups(self, rules: np.ndarray, blocks: np.ndarray | None = None) -> np.ndarray:
        """Return each clip's group, shape (clip_count,), numbered in order of first occurrence.

        Args:
            rules: The coarsest `Rule` that applies to each clip, shape (clip_count,).
            blocks: Further keys that link clips, as `cut_blocks` returns them.
        """
        links = [*self._fixed_links] if blocks is None else [*self._fixed_links, _link_keys(blocks)]
        for rule in (Rule.SITE, Rule.SESSION, Rule.FILE):
            # Only clips under one rule are linked. Otherwise a class that fell back would rejoin its site
            # through the files that it shares with other classes.
            has_key = (rules <= rule) & (self.keys[rule] != NO_KEY)
            keys = np.where(has_key, self.keys[rule] * len(Rule) + rules, NO_KEY)
            # A clip with an explicit group joins a key only if a clip without one has that key.
            links.append(_link_keys(np.where(np.isin(keys, keys[self.is_inferred]), keys, NO_KEY)))
        return _find_components(links, len(rules))

    def cut_blocks(self, rules: np.ndarray, folds: np.ndarray, block_count: int) -> np.ndarray:
        """Return each clip's block of time, shape (clip_count,), or `NO_KEY`.

        Under `Rule.BLOCK`, each class's clips in a session or file are cut into blocks. Where `Rule.FILE` is
        the fallback for a session, the session is cut into blocks of whole files: random files would put each
        test file's neighbors into the training set.

        Args:
            rules: Each clip's `Rule`, shape (clip_count,).
            folds: Each clip's given fold, or "". No block spans two folds.
            block_count: The number of blocks in a session or file.
        """
        sessions, files = self.keys[Rule.SESSION].tolist(), self.keys[Rule.FILE].tolist()
        is_in_session = (self.keys[Rule.SESSION] != NO_KEY) & (folds == "") & (self.first_rule < Rule.FILE)
        is_cut = self.is_inferred & ((rules == Rule.BLOCK) | ((rules == Rule.FILE) & is_in_session))
        # A unit is a set of clips that no block boundary may divide. Its first clip gives its position.
        whole_files = _link_keys(np.where(rules == Rule.FILE, files, NO_KEY))
        components = _find_components([*self._fixed_links, whole_files], len(rules))
        units = defaultdict[Hashable, list[int]](list)
        for index in sorted(np.flatnonzero(is_cut).tolist(), key=self._positions.__getitem__):
            units[components[index], folds[index]].append(index)
        sequences = defaultdict[Hashable, list[list[int]]](list)
        for unit in units.values():
            index = unit[0]
            source = (sessions[index], files[index] if sessions[index] == NO_KEY else NO_KEY)
            label = self._labels[index] if rules[index] == Rule.BLOCK else None
            sequences[source, folds[index], label].append(unit)
        blocks = np.full(len(rules), NO_KEY)
        for number, sequence in enumerate(sequences.values()):
            for rank, unit in enumerate(sequence):
                blocks[unit] = number * block_count + rank * block_count // len(sequence)
        return blocks

    def get_effective_rules(self, rules: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        """Return the coarsest `Rule` for which each clip has a key, given its `rules` and `blocks`."""
        conditions = [~self.is_inferred, blocks != NO_KEY]
        conditions += [(rules <= rule) & (self.keys[rule] != NO_KEY) for rule in (Rule.SITE, Rule.SESSION)]
        return np.select(conditions, [Rule.GROUP, Rule.BLOCK, Rule.SITE, Rule.SESSION], Rule.FILE)


def compute_groups(recordings: Recordings, rule: str = "group") -> np.ndarray:
    """Return each clip's group, shape (clip_count,), under `rule`: group, site, session or file."""
    return Grouper(recordings, RULES[rule]).compute_groups(np.full(len(recordings.clips), RULES[rule]))


def describe_copies(recordings: Recordings) -> list[str]:
    """Return a note that lists the copies and overlapping regions, or no note if there are none."""
    paths = [entry.path for entry in recordings.entries]
    links = _link_shared_audio(recordings)
    pairs = sorted({" and ".join(sorted((paths[first], paths[second]))) for first, second in links})
    if not pairs:
        return []
    lines = pairs[:MAX_LISTED_COPIES]
    if len(pairs) > len(lines):
        lines.append(f"and {len(pairs) - len(lines)} more pairs")
    return [format_bullet_list(f"these hold the same sound, and count as one group ({len(pairs)})", lines)]


def _link_shared_audio(recordings: Recordings) -> list[tuple[int, int]]:
    """Return index pairs that connect the clips which overlap or lie in copies of one recording."""
    clips, entries, file_clips = recordings.clips, recordings.entries, defaultdict[str, list[int]](list)
    for index, clip in enumerate(clips):
        file_clips[clip.content_hash].append(index)
    spans = np.array([clip.span for clip in clips])
    # Adjacent regions of two classes may overlap slightly, which would chain all regions of a file.
    pairs = [
        (first, second)
        for first, second in _find_overlaps(clips)
        if entries[first].label == entries[second].label or entries[first].path != entries[second].path
    ]
    for first, second in ((file_clips[a], file_clips[b]) for a, b in recordings.copies):
        if not first or not second:
            continue
        # Copies that are cut alike are linked clip by clip, so that they can still be cut into blocks.
        if len(first) == len(second) and np.abs(spans[first] - spans[second]).max() <= MAX_PADDING_SECONDS:
            pairs += zip(first, second, strict=True)
        else:
            pairs += [(first[0], index) for index in second] + [(index, second[0]) for index in first]
    return pairs


def _find_overlaps(clips: Sequence[Clip]) -> list[tuple[int, int]]:
    """Return index pairs that connect the sorted `clips` which overlap in files of identical content."""
    pairs, furthest = [], 0
    for index, clip in enumerate(clips[1:], 1):
        is_same_file = clip.content_hash == clips[furthest].content_hash
        if is_same_file and clip.start < clips[furthest].stop:
            pairs.append((furthest, index))
        if not is_same_file or clip.stop > clips[furthest].stop:
            furthest = index
    return pairs


def encode_keys(values: Iterable[Hashable]) -> np.ndarray:
    """Number the distinct `values` in order of first occurrence. None becomes `NO_KEY`."""
    codes = dict[Hashable, int]()
    return np.array(
        [NO_KEY if value is None else codes.setdefault(value, len(codes)) for value in values], int
    )


def _find_components(links: Sequence[np.ndarray], clip_count: int) -> np.ndarray:
    edges = np.hstack(links)
    graph = coo_array((np.ones(edges.shape[1]), edges), (clip_count, clip_count))
    return connected_components(graph, directed=False)[1]


def _link_keys(keys: np.ndarray) -> np.ndarray:
    """Return the edges from each clip to the first clip with its key, shape (2, edge_count)."""
    indices = np.flatnonzero(keys != NO_KEY)
    _, first, inverse = np.unique(keys[indices], return_index=True, return_inverse=True)
    return np.array([indices, indices[first[inverse]]])
