"""The prediction API.

from scenetree.model import Model

model = Model.load("models/scenetree.h5")
print(model.predict("walk.m4a").label)
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from scenetree.audio.bands import BandGrid
from scenetree.config.labels import UNKNOWN_LABEL
from scenetree.errors import DataError, ParameterError
from scenetree.inference.artifact import ModelArtifact
from scenetree.inference.batching import predict_stretches
from scenetree.inference.model_file import read_model
from scenetree.inference.predictor import EnsemblePredictor
from scenetree.inference.status import REJECTED_STATUSES, RecordingResult, Status
from scenetree.inference.stretches import (
    ErrorHandler,
    Recording,
    Stretch,
    cut_recording,
    cut_stream,
    get_stream_rate,
)
from scenetree.inference.windows import validate_window


@dataclass(frozen=True)
class Prediction:
    """The result for a recording, or for one window of it.

    Attributes:
        name: The path as it was passed; empty for any other input.
        start: In seconds.
        end: In seconds.
        label: The most probable class, or "unknown" for the reason in `status`.
        confidence: The calibrated probability that the most probable class is correct, novelty included.
        probabilities: Over the known classes, by name. They sum to 1.
        status: `ok`; `shifted` if the recorder or the duration is unlike those of training; or the reason
            for "unknown": `silent`, `novel` or `low_confidence`.
    """

    name: str
    start: float
    end: float
    label: str
    confidence: float
    probabilities: dict[str, float]
    status: Status = "ok"


class Model:
    """A packaged model. Create it with `Model.load`. Threads can share an instance.

    Attributes:
        labels: The class names.
        clip_seconds: The clip length that recordings are cut to.
        sample_rate: The rate that audio is resampled to, or None for a model of band levels.
        grid: The bands and hop of a model of band levels, or None.
    """

    def __init__(self, artifact: ModelArtifact, encoder: str | None = None) -> None:
        self._predictor = EnsemblePredictor(artifact, encoder)
        analysis = artifact.input_spec.analysis
        self.labels = list(artifact.labels)
        self.clip_seconds = artifact.input_spec.clip_seconds
        self.sample_rate = None if isinstance(analysis, BandGrid) else analysis.sample_rate
        self.grid = analysis if isinstance(analysis, BandGrid) else None
        self.provenance = artifact.provenance

    @classmethod
    def load(cls, path: str | PathLike[str], *, encoder: str | None = None) -> Model:
        """Read the model file at `path`.

        Args:
            path: A model file of any released format version.
            encoder: A directory with a copy of the model's pretrained encoder.

        Raises:
            DataError: The file is missing, damaged or of a newer format version.
            ParameterError: The encoder is unavailable, or its checksum differs.
        """
        return cls(read_model(Path(path)), encoder)

    def predict(
        self,
        recording: Recording,
        sample_rate: float | None = None,
        *,
        threshold: float = 0,
        reject: bool = True,
    ) -> Prediction:
        """Classify a whole recording.

        Args:
            recording: A path, a file's content as bytes or as a binary file object, or an array of floats,
                int16 or int32 with any channels on either axis. For a model of band levels, an array has the
                shape (bands, frames), in dB.
            sample_rate: The rate of an array of samples.
            threshold: The confidence below which the label is "unknown".
            reject: Whether silent and novel audio is labeled "unknown". `status` reports it either way.

        Raises:
            DataError: The recording cannot be decoded completely, is too short or exceeds a limit.
            ParameterError: `sample_rate` or `threshold` is out of range.
        """
        return next(self.answer(self.stretches(recording, sample_rate), threshold=threshold, reject=reject))

    def timeline(
        self,
        recording: Recording,
        sample_rate: float | None = None,
        *,
        window: float,
        threshold: float = 0,
        reject: bool = True,
    ) -> list[Prediction]:
        """Classify each `window` seconds of a recording. Other arguments and errors are as in `predict`."""
        return list(
            self.answer(self.stretches(recording, sample_rate, window), threshold=threshold, reject=reject)
        )

    def predict_batch(
        self,
        recordings: Iterable[Recording],
        sample_rate: float | None = None,
        *,
        window: float | None = None,
        threshold: float = 0,
        reject: bool = True,
        on_error: ErrorHandler | None = None,
    ) -> Iterator[Prediction]:
        """Yield a prediction for each recording, or for each `window` seconds of it, in order.

        `recordings` is consumed lazily, and short recordings share batches. If `on_error` is given, it
        receives each DataError: an invalid recording is then skipped, and a partly decodable one is used.
        Other arguments and errors are as in `predict`.
        """
        if isinstance(recordings, str | PathLike | bytes) or hasattr(recordings, "read"):
            raise ParameterError("recordings must be an iterable of recordings; got one recording")
        validate_window(window)

        def generate_stretches() -> Iterator[Stretch]:
            for recording in recordings:
                try:
                    yield from self.stretches(recording, sample_rate, window, on_loss=on_error)
                except DataError as error:
                    (on_error or _raise_error)(error)

        return self.answer(generate_stretches(), threshold=threshold, reject=reject, on_error=on_error)

    def predict_stream(
        self,
        blocks: Iterable[np.ndarray],
        sample_rate: float | None = None,
        *,
        window: float,
        threshold: float = 0,
        reject: bool = True,
    ) -> Iterator[Prediction]:
        """Yield the predictions of `timeline` for the concatenated `blocks`, each as its window ends.

        A window ends once 1 s, or half a window if that is less, follows it, or when `blocks` ends. An
        exception from `blocks`, KeyboardInterrupt included, is raised after the last prediction.

        Args:
            blocks: Arrays of any lengths, of shape (samples,) or (samples, channels), or (bands, frames).
            sample_rate: As in `predict`.
            window: The seconds for each prediction, at least 0.25. Memory holds one window.
            threshold: As in `predict`.
            reject: As in `predict`.

        Raises:
            DataError: A block is invalid, or the stream is too short.
            ParameterError: `sample_rate`, `window` or `threshold` is out of range.
        """
        validate_window(window)
        rate = get_stream_rate(sample_rate, self.grid)
        # Kernels and networks load on first use, which must not delay the first window.
        silence = np.zeros((len(self.grid.centres_hz) if self.grid else 2, math.ceil(rate)))
        self.predict(silence, sample_rate, threshold=threshold)
        stretches = cut_stream(blocks, rate, window, grid=self.grid, clip_seconds=self.clip_seconds)
        return (next(self.answer([stretch], threshold=threshold, reject=reject)) for stretch in stretches)

    def stretches(
        self,
        recording: Recording,
        sample_rate: float | None = None,
        window: float | None = None,
        *,
        on_loss: ErrorHandler | None = None,
    ) -> list[Stretch]:
        """Validate a recording, and cut it into the input of `answer`.

        Args:
            recording: As in `predict`.
            sample_rate: As in `predict`.
            window: The seconds in each stretch, at least 0.25. By default there is one stretch.
            on_loss: If given, it receives the error of a partly decodable file, whose readable part is used.

        Raises:
            DataError: As in `predict`.
            ParameterError: `sample_rate` or `window` is out of range.
        """
        validate_window(window)
        return cut_recording(
            recording,
            sample_rate,
            window,
            grid=self.grid,
            clip_seconds=self.clip_seconds,
            on_loss=on_loss or _raise_error,
        )

    def answer(
        self,
        stretches: Iterable[Stretch],
        *,
        threshold: float = 0,
        reject: bool = True,
        on_error: ErrorHandler | None = None,
    ) -> Iterator[Prediction]:
        """Yield a prediction for each stretch, in order. Stretches of many recordings share batches.

        Args:
            stretches: From `Model.stretches`.
            threshold: As in `predict`.
            reject: As in `predict`.
            on_error: If given, it receives the error of a stretch that cannot be read, which is skipped.

        Raises:
            DataError: A file can no longer be read.
            ParameterError: `threshold` is out of range.
        """
        if not 0 <= threshold <= 1:
            raise ParameterError(f"threshold must be from 0 to 1; got {threshold}")
        results = predict_stretches(self._predictor, stretches, on_error or _raise_error)
        return (self._make_prediction(stretch, result, threshold, reject) for stretch, result in results)

    def _make_prediction(
        self, stretch: Stretch, result: RecordingResult, threshold: float, reject: bool
    ) -> Prediction:
        label, status = self.labels[result.probabilities.argmax()], result.status
        if reject and status in REJECTED_STATUSES:
            label = UNKNOWN_LABEL
        elif result.confidence < threshold:
            label, status = UNKNOWN_LABEL, "low_confidence"
        probabilities = dict(zip(self.labels, result.probabilities.tolist(), strict=True))
        return Prediction(stretch.name, *stretch.span, label, result.confidence, probabilities, status)


def _raise_error(error: DataError) -> None:
    raise error
