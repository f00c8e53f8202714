"""The feature graph, which the stages and the packaged model both evaluate.

Its sources are `clip`, a `Clip`, and `signal`: the clip's mono samples at their native rate, or its band
levels. The module that implements a feature also declares the feature's extractor.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from scenetree.storage.ragged import RaggedArray

type MapFunction = Callable[..., Iterable[Any]]  # with the signature of the built-in `map`


@dataclass(frozen=True)
class FeatureExtractor:
    """A node of the feature graph.

    Attributes:
        name: The feature that it computes.
        inputs: The features that are passed to `function`, in order.
        function: Computes the feature for one clip.
        is_row_wise: Whether each output row depends on the same input row only. If so, a batch's clips are
            concatenated and processed in one call. No other extractor may depend on such a feature.
    """

    name: str
    inputs: tuple[str, ...]
    function: Callable[..., Any]
    is_row_wise: bool = False

    def extract_features(self, inputs: Mapping[str, Any]) -> Any:
        """Compute the feature from `inputs`, which must contain all of `self.inputs`."""
        return self.function(*(inputs[name] for name in self.inputs))


class FeatureGraph:
    """Computes requested features and their dependencies, each once, and nothing else."""

    def __init__(self, extractors: Iterable[FeatureExtractor]) -> None:
        self._extractors = {extractor.name: extractor for extractor in extractors}

    def extract_features(self, names: Iterable[str], inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Return the features `names` of one clip. `inputs` holds its sources and any known features."""
        values = dict(inputs)
        return {name: self._resolve(name, values) for name in names}

    def extract_batch(
        self, names: Sequence[str], clips: Iterable[Mapping[str, Any]], map_function: MapFunction = map
    ) -> dict[str, RaggedArray]:
        """Return the features `names` of all `clips`, or an empty dictionary if there is no clip.

        Args:
            names: The features to compute.
            clips: The inputs of each clip, as for `extract_features`.
            map_function: Distributes the clips, for example over threads.
        """
        row_wise = [self._extractors[name] for name in names if self._extractors[name].is_row_wise]
        clip_names = {name for name in names if not self._extractors[name].is_row_wise}
        clip_names.update(*(extractor.inputs for extractor in row_wise))
        rows = list(map_function(partial(self.extract_features, sorted(clip_names)), clips))
        if not rows:
            return {}
        features = {name: RaggedArray.from_arrays([row[name] for row in rows]) for name in clip_names}
        for extractor in row_wise:
            values = extractor.extract_features({name: features[name].values for name in extractor.inputs})
            lengths = features[extractor.inputs[0]].lengths
            features[extractor.name] = RaggedArray({"values": values, "lengths": lengths})
        return {name: features[name] for name in names}

    def _resolve(self, name: str, values: dict[str, Any]) -> Any:
        if name not in values:
            extractor = self._extractors[name]
            for input_name in extractor.inputs:
                self._resolve(input_name, values)
            values[name] = extractor.extract_features(values)
        return values[name]
