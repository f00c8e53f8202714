"""The prediction of stretches, whose clips are read and classified in batches."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

from scenetree.audio.reader import ClipReader
from scenetree.audio.segmentation import Clip
from scenetree.errors import DataError
from scenetree.features.signals import read_signal
from scenetree.inference.predictor import EnsemblePredictor
from scenetree.inference.status import ClipResult, RecordingResult
from scenetree.inference.stretches import ErrorHandler, Stretch

MAX_BATCH_SECONDS, MAX_BATCH_CLIPS = 900, 256  # bound the features in memory


def predict_stretches(
    predictor: EnsemblePredictor, stretches: Iterable[Stretch], on_error: ErrorHandler
) -> Iterator[tuple[Stretch, RecordingResult]]:
    """Yield each stretch with its result, in order. One that cannot be read is reported to `on_error`."""
    for _, rows in groupby(_predict_clips(predictor, stretches, on_error), key=itemgetter(0)):
        _, (stretch, *_), clip_results = zip(*rows, strict=True)
        if len(clip_results) == len(stretch.clips):
            yield stretch, predictor.aggregate_clips(clip_results)


def _predict_clips(
    predictor: EnsemblePredictor, stretches: Iterable[Stretch], on_error: ErrorHandler
) -> Iterator[tuple[int, Stretch, ClipResult]]:
    """Yield the stretch's index, the stretch and the result for each readable clip."""
    failed_names, batch_stretches = set[str](), list[tuple[int, Stretch]]()

    def read_batch(batch: list[tuple[int, Stretch, Clip]]) -> Iterator[Mapping[str, Any]]:
        for index, stretch, clip in batch:
            if stretch.name and stretch.name in failed_names:
                continue
            try:
                signal = read_signal(reader, stretch.source, clip, is_band_levels=predictor.is_band_levels)
            except (DataError, OSError) as error:
                failed_names.add(stretch.name)
                on_error(DataError(f"{stretch.name or stretch.source}: {error}"))
            else:
                batch_stretches.append((index, stretch))
                yield {"signal": signal, "clip": clip}

    with ClipReader(mixes_per_file=predictor.is_version_1) as reader:
        for batch in _batch_clips(stretches):
            batch_stretches.clear()
            results = predictor.predict_batch(read_batch(batch))
            yield from ((*item, result) for item, result in zip(batch_stretches, results, strict=True))


def _batch_clips(stretches: Iterable[Stretch]) -> Iterator[list[tuple[int, Stretch, Clip]]]:
    batch, seconds = [], 0.0
    for index, stretch in enumerate(stretches):
        for clip in stretch.clips:
            batch.append((index, stretch, clip))
            if (seconds := seconds + clip.seconds) >= MAX_BATCH_SECONDS or len(batch) >= MAX_BATCH_CLIPS:
                yield batch
                batch, seconds = [], 0.0
    if batch:
        yield batch
