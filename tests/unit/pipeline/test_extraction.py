import shutil
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

from scenetree.config.schema import load_params
from scenetree.pipeline import paths
from scenetree.pipeline.sources import ClipSource, _get_reader, load_clips
from stages import denoise, download, featurize, fingerprint
from tests.support.helpers import ROOT, make_param_values, write_scenes
from tests.support.workspace import TINY

OUTPUTS = (paths.NOISE, paths.SEGMENTS, paths.LOG_MEL, paths.MFCC, paths.ACTIVITY)


def test_prefetch_decodes_each_clip_once_and_changes_no_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / paths.PIPELINE, tmp_path)
    pd.DataFrame(write_scenes(Path("audio"))).to_csv("audio/clips.csv", index=False)
    YAML().dump(
        make_param_values(TINY | {"dataset.name": "custom", "dataset.path": "audio/clips.csv"}), paths.PARAMS
    )
    params, reads, read_signal = load_params(paths.PARAMS), [], ClipSource.read_signal
    monkeypatch.setattr(ClipSource, "read_signal", lambda source: reads.append(source) or read_signal(source))
    fingerprint.main(params)
    download.main(params)

    def run_stages(cache_gigabytes):
        monkeypatch.setenv("SCENETREE_CACHE", f"cache-{cache_gigabytes}")
        monkeypatch.setenv("SCENETREE_CACHE_GB", str(cache_gigabytes))
        reads.clear()
        denoise.main(params)
        featurize.main(params)
        _get_reader().close()
        return len(reads) / len(load_clips()), [path.read_bytes() for path in OUTPUTS]

    (reads_per_clip, outputs), (uncached_reads_per_clip, expected) = run_stages(1), run_stages(0)
    assert (reads_per_clip, uncached_reads_per_clip) == (1, 2)
    assert outputs == expected
