"""The trained systems as members of a weighted mix: the ensemble, or the packaged model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from scenetree.datasets.splits import FULL, Split
from scenetree.pipeline import paths
from scenetree.storage import hdf5
from scenetree.systems.base import Holdout
from scenetree.systems.calibration import fit_inverse_temperature
from scenetree.systems.ensemble import MemberProbabilities, average_log_probabilities
from scenetree.systems.weighting import fit_weights


def load_member_files() -> dict[str, str]:
    """Return the name of each enabled system's file in models/systems, by system name."""
    return json.loads(paths.MEMBER_LIST.read_bytes())


def read_runs(system: str, split_name: str, key: str) -> list[Any]:
    """Return the value `key` of each run of `system` on one split, in the order of the runs."""
    with hdf5.open_file(paths.SYSTEMS / load_member_files()[system]) as file:
        runs = file[system][split_name]
        return [hdf5.read_node(runs[run][key]) for run in sorted(runs, key=int)]


def load_labels() -> np.ndarray:
    """Return the class index of each clip, shape (clips,). -1 marks an unlabeled clip."""
    manifest = hdf5.read_file(paths.MANIFEST)
    indices = {name: index for index, name in enumerate(manifest["classes"])}
    return np.array([indices.get(row["label"], -1) for row in manifest["rows"]])


def combine_members(
    priors: Mapping[str, float], splits: Sequence[Split], *, is_fitted: bool
) -> dict[str, dict[str, Any]]:
    """Return the result of a mix for each split, in the form of a system's result.

    Args:
        priors: The positive weight of each member, by system name.
        splits: All splits.
        is_fitted: Whether each split fits its weights on its training clips, or uses `priors` unchanged.
    """
    weights = {split.name: _fit_split_weights(priors, split) if is_fitted else priors for split in splits}
    monitors = {split.name: _select_monitor(priors, split.name) for split in splits}
    outputs, labels, results = {}, load_labels(), {}
    for name, monitor in monitors.items():
        members = [
            _load_probabilities(system, weight, name) for system, weight in sorted(weights[name].items())
        ]
        outputs[name] = average_log_probabilities(
            members, read_runs(monitor, name, "shift")[0] if monitor else None
        )
    scores = {name: output.scores for name, output in outputs.items()}
    for split in splits:
        inverse_temperature = calibrate_split(split, splits, scores, labels)
        results[split.name] = {
            "probabilities": outputs[split.name]
            .compute_probabilities(inverse_temperature)
            .astype(np.float32),
            "predicted": scores[split.name].argmax(axis=1),
            "weights": {
                "systems": weights[split.name],
                "sharpness": inverse_temperature,
                "monitor": monitors[split.name],
            },
        }
    return results


def calibrate_split(
    split: Split, splits: Sequence[Split], scores: Mapping[str, np.ndarray], labels: np.ndarray
) -> float:
    """Fit the inverse temperature of `split` on the folds' held-out `scores` for its training clips only.

    Args:
        split: The split to calibrate.
        splits: All splits.
        scores: By split name, shape (test clips, classes).
        labels: The class index of every clip.
    """
    folds = [fold for fold in splits if fold.name != FULL]
    indices = np.concatenate([fold.test for fold in folds])
    is_training = np.isin(indices, split.train)
    fold_scores = np.concatenate([scores[fold.name] for fold in folds])
    return fit_inverse_temperature(fold_scores[is_training], labels[indices[is_training]])


def load_mix_weights() -> dict[str, dict[str, dict[str, float]]]:
    """Return the members' weights that the ensemble stage used, by mix, split and system."""
    with hdf5.open_file(paths.ENSEMBLE) as file:
        return {
            mix: {name: hdf5.read_node(split["1/weights/systems"]) for name, split in splits.items()}
            for mix, splits in file.items()
        }


def _fit_split_weights(priors: Mapping[str, float], split: Split) -> dict[str, float]:
    states = {system: read_runs(system, split.name, "holdout")[0] for system in sorted(priors)}
    holdouts = {system: Holdout(**state) for system, state in states.items() if state}
    return fit_weights(priors, holdouts, split.labels, split.groups)


def _detects_novelty(system: str, split_name: str) -> bool:
    with hdf5.open_file(paths.SYSTEMS / load_member_files()[system]) as file:
        return "shift" in file[system][split_name]["1"]


def _select_monitor(weights: Mapping[str, float], split_name: str) -> str | None:
    """Return the enabled system that detects novelty and has the largest weight, which may be 0."""
    candidates = [system for system in sorted(load_member_files()) if _detects_novelty(system, split_name)]
    return max(candidates, key=lambda system: weights.get(system, 0), default=None)


def _load_probabilities(system: str, weight: float, split_name: str) -> MemberProbabilities:
    is_robust = read_runs(system, split_name, "is_robust")[0]
    return MemberProbabilities(weight, read_runs(system, split_name, "probabilities"), is_robust)
