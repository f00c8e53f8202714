"""The windows of new recordings that a workspace's packaged model suggests for labeling."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import inf
from pathlib import Path

import numpy as np

from scenetree.audio.segmentation import Clip
from scenetree.datasets.corrected_clips import TIME_TOLERANCE_SECONDS
from scenetree.datasets.corrections import Correction, format_checksum
from scenetree.datasets.locations import FileLocator
from scenetree.datasets.text import decode_file_name
from scenetree.errors import DataError
from scenetree.evaluation.selection import Candidate, compute_descriptor, select_candidates
from scenetree.model import ErrorHandler, Model, Prediction, Stretch
from scenetree.reporting.previews import PreviewReader, Region
from scenetree.reporting.review import Review, ReviewItem, select_likeliest

STATUS_NOTES = {"novel": "unlike all known classes", "shifted": "unlike the training recordings"}


class WindowSuggester:
    """Cuts new recordings into unlabeled windows, and selects among their predictions.

    Args:
        model: The packaged model.
        clips: The clips of the data set. No window overlaps one.
        corrections: No window overlaps one of these rows.
    """

    def __init__(self, model: Model, clips: Iterable[Clip], corrections: Iterable[Correction]) -> None:
        self._model, self._counts, self._file_clips = model, Counter[str](), dict[str, Clip]()
        # By checksum, or by location for a row without a checksum.
        self._labeled_spans = defaultdict[str | Path, list[tuple[float, float]]](list)
        for clip in clips:
            self._labeled_spans[format_checksum(clip.content_hash)].append(clip.span)
        locator = FileLocator()
        for row in corrections:
            key = (
                format_checksum(row.checksum.partition(":")[2])
                if row.checksum
                else locator.locate_file(Path.cwd(), row.path).resolve()
            )
            self._labeled_spans[key].append((row.start, row.end or inf))

    def cut_files(self, names: Iterable[str], window: float, on_error: ErrorHandler) -> Iterator[Stretch]:
        """Yield the unlabeled windows of the files `names`, cut as `predict --window` does.

        Of identical files, the first is used. A bad file goes to `on_error`, even if a part is readable,
        because dataset.corrections would refuse it.
        """
        for name in names:
            try:
                stretches = self._model.stretches(name, window=window)
            except DataError as error:
                on_error(error)
                continue
            with Path(name).open("rb") as file:
                content_hash = hashlib.file_digest(file, "sha256").hexdigest()
            self._file_clips[name] = stretches[0].clips[0]._replace(content_hash=content_hash)
            checksum = format_checksum(content_hash)
            spans = self._labeled_spans[checksum] + self._labeled_spans.get(Path(name).resolve(), [])
            self._labeled_spans[checksum] = [(0, inf)]
            starts, ends = np.reshape(spans, (-1, 2)).T
            for stretch in stretches:
                start, end = stretch.span
                if (np.minimum(ends, end) - np.maximum(starts, start) > TIME_TOLERANCE_SECONDS).any():
                    self._counts["labeled or duplicate"] += 1
                else:
                    yield stretch

    def review_predictions(
        self, predictions: Iterable[Prediction], count: int, reader: PreviewReader
    ) -> Review:
        """Select `count` of the `predictions` for the windows of `cut_files`, in bounded memory.

        Raises:
            DataError: No window is left, or a file can no longer be read.
        """

        def describe_windows(windows: Sequence[tuple[Region, str]]) -> list[np.ndarray]:
            regions = [region for region, _ in windows]
            return reader.map_previews(
                lambda preview: compute_descriptor(preview.log_mel), regions, "comparing"
            )

        selected = select_candidates(self._generate_candidates(predictions), count, describe_windows)
        candidate_count = self._counts.pop("candidates", 0)
        skipped = ", ".join(f"{number} {reason}" for reason, number in sorted(self._counts.items()))
        suffix = f" (skipped windows: {skipped})" if skipped else ""
        if not selected:
            raise DataError(f"--unlabeled has no window to label{suffix}")
        classes = self._model.labels
        items = [
            ReviewItem(region, "", select_likeliest(classes, probabilities), STATUS_NOTES.get(status, ""))
            for (region, status), probabilities, _ in selected
        ]
        summary = (
            f"The {len(items)} of {candidate_count} windows that are most worth labeling: uncertain or "
            f"novel, and unlike each other{suffix}."
        )
        return Review("Label windows", summary, items, classes)

    def _generate_candidates(
        self, predictions: Iterable[Prediction]
    ) -> Iterator[Candidate[tuple[Region, str]]]:
        for prediction in predictions:
            self._counts["silent" if prediction.status == "silent" else "candidates"] += 1
            if prediction.status != "silent":
                clip, location = self._file_clips[prediction.name], Path(prediction.name)
                start, stop = (round(seconds * clip.rate) for seconds in (prediction.start, prediction.end))
                region = Region(
                    decode_file_name(location.as_posix()), location, clip._replace(start=start, stop=stop)
                )
                probabilities = np.array(list(prediction.probabilities.values()), np.float32)
                yield Candidate((region, prediction.status), probabilities, prediction.confidence)
