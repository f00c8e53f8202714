"""Encodes a clip as an Opus data URL of a bounded size, for listening in a browser."""

from io import BytesIO

import av
import numpy as np

from scenetree.audio.reader import resample
from scenetree.reporting.images import format_data_url

SAMPLE_RATE = 48_000
MIN_BIT_RATE, MAX_BIT_RATE = 6_000, 64_000
PEAK_AMPLITUDE, MAX_GAIN = 0.7, 30.0
# A constant bit rate makes the size predictable. Long frames reduce the container's overhead.
ENCODER_OPTIONS = {"vbr": "off", "frame_duration": "60", "compression_level": "3"}
CONTAINER_BYTES, CONTAINER_BIT_RATE = 1_000, 1_000
BITS_PER_CHARACTER = 6  # in base64


def encode_audio(samples: np.ndarray, sample_rate: float, max_length: int) -> str:
    """Normalize the peak of the mono `samples`, and encode them at the highest bit rate that fits.

    Args:
        samples: float32, shape (samples,).
        sample_rate: In Hz.
        max_length: The URL's length in characters. It is exceeded if it allows less than MIN_BIT_RATE.
    """
    bit_count = BITS_PER_CHARACTER * max_length - 8 * CONTAINER_BYTES
    bit_rate = np.clip(
        bit_count * sample_rate / len(samples) - CONTAINER_BIT_RATE, MIN_BIT_RATE, MAX_BIT_RATE
    )
    samples = resample(samples, sample_rate, SAMPLE_RATE)
    gain = PEAK_AMPLITUDE / max(float(np.abs(samples).max()), PEAK_AMPLITUDE / MAX_GAIN)
    frame = av.AudioFrame.from_ndarray(gain * samples[None], "flt", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    with av.open(buffer := BytesIO(), "w", format="webm", options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream(
            "libopus", SAMPLE_RATE, ENCODER_OPTIONS, layout="mono", bit_rate=int(bit_rate)
        )
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return format_data_url("audio/webm", buffer.getvalue())
