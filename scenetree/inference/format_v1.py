"""Model format version 1. It is read by adding what version 2 stores and version 1 implied."""

import numpy as np

from scenetree.features.mel import MelFilters
from scenetree.inference import format_v2
from scenetree.inference.artifact import ModelArtifact
from scenetree.storage.hdf5 import State

MEMBERS = {
    "cnn_lte": {"predictor": "cnn_lte", "features": ["lte"]},
    "densenet": {"predictor": "densenet", "features": ["log_mel", "patch_mask"]},
    "gmm": {"predictor": "gmm", "features": ["frame_mfcc", "patch_mask"]},
    "lte_fusion": {"predictor": "lte_svm", "features": ["lte"]},
    "stats": {"predictor": "linear", "features": ["statistics"]},
    "transfer": {"predictor": "linear", "features": ["pretrained"]},
}
IMPLIED_KEYS: dict[str, dict[str, object]] = {  # of each run of a member
    "cnn_lte": {"channels": {}, "logit": False},
    "densenet": {"texture": False},
    "lte_fusion": {"channels": [0, 1, 2, 3, 4, 5]},
}
MFCC_BANDS, LOG_SET_BANDS = 40, 20


def decode_artifact(state: State) -> ModelArtifact:
    """Decode the groups and data sets of a version 1 file. Raises KeyError if one is missing."""
    input_state, systems = dict(state["input"]), dict(state["systems"])
    if not input_state["grid"]:
        stft, mel_bands = format_v2.decode_stft(input_state["audio"]), input_state["features"]["mel_bands"]
        input_state["mel_filters"] = format_v2.encode_mel_filters(
            rebuild_mel_filters(stft.frequencies, mel_bands)
        )
    for name in IMPLIED_KEYS.keys() & systems.keys():
        systems[name] = {run: arrays | IMPLIED_KEYS[name] for run, arrays in systems[name].items()}
    additions = {
        "members": {name: {**member, "is_robust": False} for name, member in MEMBERS.items()},
        "monitor": None,
        "silence": None,
        "provenance": {},
        "scores": {},
        "versions": {"format": 1},
    }
    return format_v2.decode_artifact({**state, "input": input_state, "systems": systems, **additions})


def rebuild_mel_filters(frequencies: np.ndarray, mel_bands: int) -> MelFilters:
    """Return the filters that version 1 implies for bins at `frequencies`, in Hz.

    They equal librosa's, which scenetree-runtime does not install.
    """

    def build_triangles(edges: np.ndarray) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view(edges, 3)
        return np.array([np.interp(frequencies, window, [0, 1, 0]) for window in windows])

    def compute_slaney_edges(band_count: int) -> np.ndarray:
        step = np.log(6.4) / 27  # the scale is linear up to 15 mel at 1 kHz, and logarithmic above
        mels = np.linspace(0, 15 + np.log(frequencies[-1] / 1000) / step, band_count + 2)
        return np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))

    mfcc_edges = compute_slaney_edges(MFCC_BANDS)
    htk_edges = 700 * np.expm1(np.linspace(0, np.log1p(frequencies[-1] / 700), LOG_SET_BANDS + 2))
    log_set = build_triangles(htk_edges)
    return MelFilters(
        log_mel=build_triangles(compute_slaney_edges(mel_bands)),
        mfcc=build_triangles(mfcc_edges) * (2 / (mfcc_edges[2:] - mfcc_edges[:-2]))[:, None],
        log_set=log_set / log_set.sum(axis=1, keepdims=True),
    )
