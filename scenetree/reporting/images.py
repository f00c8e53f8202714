"""Encodes arrays as data URLs, for a self-contained HTML page."""

import base64
from io import BytesIO

import numpy as np
from matplotlib import colormaps
from PIL import Image

MAX_WIDTH = 400
THUMBNAIL_SIZE, THUMBNAIL_QUALITY = (400, 80), 40
MIN_THUMBNAIL_RANGE_DB, MAX_THUMBNAIL_RANGE_DB = 30, 80


def encode_spectrogram(log_mel: np.ndarray, min_level: float, max_level: float) -> str:
    """Encode `log_mel`, shape (frame_count, band_count), on a color scale from `min_level` to `max_level`."""
    return _encode_png((log_mel.T[::-1].astype(float) - min_level) / max(max_level - min_level, 1), "magma")


def encode_lte_image(embedding: np.ndarray) -> str:
    """Encode the probabilities `embedding`, shape (segment_count, node_count): blue is 0 and red is 1."""
    return _encode_png(embedding.T, "RdBu_r")


def encode_thumbnail(log_mel: np.ndarray) -> str:
    """Encode `log_mel`, shape (frame_count, band_count), as a lossy image of a few kB, on its own scale."""
    levels = log_mel.T[::-1].astype(np.float32)
    level_range = np.clip(
        levels.max() - np.quantile(levels, 0.02), MIN_THUMBNAIL_RANGE_DB, MAX_THUMBNAIL_RANGE_DB
    )
    image = _make_image(1 + (levels - levels.max()) / level_range, "magma", THUMBNAIL_SIZE)
    image.convert("RGB").save(buffer := BytesIO(), "WEBP", quality=THUMBNAIL_QUALITY)
    return format_data_url("image/webp", buffer.getvalue())


def format_data_url(media_type: str, content: bytes) -> str:
    """Return `content` as a base64 data URL."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _encode_png(values: np.ndarray, colormap: str) -> str:
    image = _make_image(values, colormap, (min(values.shape[1], MAX_WIDTH), len(values)))
    image.save(buffer := BytesIO(), "PNG")
    return format_data_url("image/png", buffer.getvalue())


def _make_image(values: np.ndarray, colormap: str, size: tuple[int, int]) -> Image.Image:
    # matplotlib.image.imsave is avoided because it imports the whole figure stack.
    image = Image.fromarray((np.clip(values, 0, 1) * 255).astype(np.uint8))
    image = image.resize(size, Image.Resampling.BOX)
    image.putpalette(colormaps[colormap](np.arange(256), bytes=True)[:, :3].tobytes())
    return image
