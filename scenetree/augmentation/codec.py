"""A round trip through one of FFmpeg's lossy codecs."""

from dataclasses import dataclass
from io import BytesIO
from typing import cast

import numpy as np
import soxr

# The cheapest search of each encoder. FFmpeg's default AAC search takes several times as long, and so
# does LAME at a constant bit rate.
ENCODER_OPTIONS = {
    "aac": {"aac_coder": "fast"},
    "libmp3lame": {"compression_level": "9", "abr": "1"},
    "libopus": {"compression_level": "0"},
}
PADDING_SECONDS = 0.2  # longer than the delay of any encoder


@dataclass(frozen=True)
class Codec:
    """Encoding and decoding in memory.

    Attributes:
        encoder: The name of an FFmpeg encoder.
        bit_rate: In bit/s.
        sample_rate: The rate at which the encoder runs, which it must support.
    """

    encoder: str
    bit_rate: int
    sample_rate: int

    def apply_to_samples(self, samples: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the decoded waveform, with the length and sample rate of `samples`."""
        scale = max(float(np.abs(samples).max()), 1.0)  # integer sample formats would clip
        padded = np.pad(samples / scale, (0, round(PADDING_SECONDS * sample_rate)))
        decoded, decoded_rate = self._encode_and_decode(soxr.resample(padded, sample_rate, self.sample_rate))
        return soxr.resample(decoded, decoded_rate, sample_rate)[: len(samples)] * scale

    def _encode_and_decode(self, samples: np.ndarray) -> tuple[np.ndarray, int]:
        import av

        buffer = BytesIO()
        with av.open(buffer, "w", format="matroska") as container:
            options = ENCODER_OPTIONS.get(self.encoder, {})
            stream = container.add_stream(
                self.encoder, self.sample_rate, options, layout="mono", bit_rate=self.bit_rate
            )
            stream = cast(av.AudioStream, stream)
            frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
            frame.sample_rate, frame.pts = self.sample_rate, 0
            container.mux([*stream.encode(frame), *stream.encode(None)])
        buffer.seek(0)
        decoded = av.AudioFifo()
        with av.open(buffer, "r") as container:
            for frame in container.decode(audio=0):
                frame.pts = None  # Matroska rounds timestamps, and the FIFO rejects gaps
                decoded.write(frame)
        (frame,) = av.AudioResampler("fltp").resample(decoded.read())
        return frame.to_ndarray()[0], frame.sample_rate
