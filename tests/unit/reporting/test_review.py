import base64
import re
from io import BytesIO

import av
import numpy as np
import pytest
from PIL import Image

from scenetree.audio.bands import BandGrid
from scenetree.audio.segmentation import Clip
from scenetree.features.feature_sets import FeatureSets
from scenetree.features.filter_banks import get_filter_banks
from scenetree.features.stft import Stft
from scenetree.reporting.audio_preview import SAMPLE_RATE, encode_audio
from scenetree.reporting.previews import MAX_PREVIEW_SECONDS, PreviewReader, Region
from scenetree.reporting.review import (
    DEFAULT_CLIP_COUNT,
    MEDIA_BYTES,
    Review,
    ReviewItem,
    encode_media,
    render_review,
)
from tests.support.helpers import RATE, write_noise

STFT = Stft(RATE, 800, 400)


def make_reader(analysis=STFT):
    return PreviewReader(FeatureSets(analysis, get_filter_banks(analysis, 64), 0.5, 0.25))


def render_regions(regions, analysis=STFT):
    items = [ReviewItem(region, "bus", {"park": 0.9, "bus": 0.1}) for region in regions]
    return render_review(Review("", "", items, ["bus", "park"]), make_reader(analysis), [], "")


def write_region(directory, seconds):
    path = write_noise(directory / "noise.wav", seconds, RATE)
    return Region(path.name, path, Clip("0" * 64, 0, round(seconds * RATE), RATE, is_seekable=True))


def decode_url(url):
    return BytesIO(base64.b64decode(url.partition(",")[2]))


@pytest.mark.parametrize(("amplitude", "rate"), [(0.05, 8000), (3, 96000)])
def test_audio_keeps_pitch_and_duration_at_normalized_level(amplitude, rate):
    tone = amplitude * np.sin(2 * np.pi * 440 * np.arange(rate) / rate, dtype=np.float32)
    with av.open(decode_url(encode_audio(tone, rate, 50_000))) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert len(samples) == pytest.approx(SAMPLE_RATE, rel=0.07)
    assert np.abs(np.fft.rfft(samples, SAMPLE_RATE)).argmax() == 440
    assert np.sqrt(2) * samples.std() == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize("seconds", [0.1, 10, 60])
def test_media_fits_its_share_of_the_page(tmp_path, seconds):
    max_length = MEDIA_BYTES // DEFAULT_CLIP_COUNT
    regions = [write_region(tmp_path, seconds)]
    [media] = make_reader().map_previews(lambda preview: encode_media(preview, max_length), regions, "")
    assert len(media.image) + len(media.audio) <= max_length
    assert media.seconds == min(seconds, MAX_PREVIEW_SECONDS)


def test_markup_and_media_budget_total_under_15_megabytes(tmp_path):
    page = render_regions([write_region(tmp_path, 0.1)] * DEFAULT_CLIP_COUNT)
    markup, url_count = re.subn(r'"data:[^"]*"', "", page)
    assert url_count == 2 * DEFAULT_CLIP_COUNT
    assert len(markup.encode()) + MEDIA_BYTES < 15e6


def test_band_levels_have_spectrograms_in_rank_order_and_no_audio(tmp_path):
    levels = np.full((4, 200), -80.0)
    levels[0, :100] = levels[3, 100:] = 0
    np.save(path := tmp_path / "levels.npy", levels)
    regions = [Region(path.name, path, Clip("0" * 64, start, start + 100, 50)) for start in (100, 0)]
    page = render_regions(regions, BandGrid(hop_seconds=0.02, centres_hz=(100, 200, 400, 800)))
    assert "<audio" not in page
    assert 'data-command="play"' not in page
    images = [Image.open(decode_url(url)).convert("L") for url in re.findall(r'"(data:image[^"]*)"', page)]
    brightest_quarters = [np.reshape(image, (4, -1)).mean(axis=1).argmax() for image in images]
    assert brightest_quarters == [0, 3]
