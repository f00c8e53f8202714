"""The self-contained review page. The template autoescapes, so labels and file names remain text."""

import base64
import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from scenetree.config.labels import UNKNOWN_LABEL
from scenetree.datasets.corrections import COLUMNS, Correction, format_checksum
from scenetree.reporting.audio_preview import encode_audio
from scenetree.reporting.images import encode_thumbnail
from scenetree.reporting.previews import MAX_PREVIEW_SECONDS, Preview, PreviewReader, Region
from scenetree.storage.spreadsheets import FORMULA_PREFIX

DEFAULT_CLIP_COUNT = 200
MEDIA_BYTES = 13_500_000  # of all data URLs; it grows in proportion above DEFAULT_CLIP_COUNT clips
LIKELIEST_CLASS_COUNT = 3


class ReviewItem(NamedTuple):
    """A region, with its label and the model's output."""

    region: Region
    label: str  # empty for a window of a new recording
    likeliest: dict[str, float]  # from `select_likeliest`
    note: str = ""

    @property
    def predicted(self) -> str:
        """The most probable class."""
        return next(iter(self.likeliest))


class Review(NamedTuple):
    """The content of a page."""

    title: str
    summary: str
    items: list[ReviewItem]  # in rank order; at least one
    classes: list[str]
    confusion: pd.DataFrame | None = None  # from `compute_confusion_matrix`; None for new recordings


class Media(NamedTuple):
    """A preview as data URLs. `audio` is empty for band levels."""

    image: str
    audio: str
    seconds: float


def select_likeliest(classes: Sequence[str], probabilities: np.ndarray) -> dict[str, float]:
    """Return the largest of `probabilities`, shape (classes,), by class name and in descending order."""
    indices = np.argsort(-probabilities, kind="stable")[:LIKELIEST_CLASS_COUNT]
    return {classes[index]: float(probabilities[index]) for index in indices}


def render_review(
    review: Review, reader: PreviewReader, corrections: Sequence[Correction], run_id: str
) -> str:
    """Return the page.

    Args:
        review: The page's content.
        reader: Reads the regions of `review`.
        corrections: The earlier corrections, with which each saved file begins.
        run_id: The browser shares progress only between pages with the same value.

    Raises:
        DataError: A file can no longer be read.
    """
    encode = partial(encode_media, max_length=MEDIA_BYTES // min(len(review.items), DEFAULT_CLIP_COUNT))
    media = reader.map_previews(encode, [item.region for item in review.items], "encoding")
    cards = list(zip(review.items, media, strict=True))
    template, style, script = (
        Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".html", ".css", ".js")
    )
    state = {
        "storage_key": f"scenetree-review-{run_id}",
        "classes": review.classes,
        "reserved_label": UNKNOWN_LABEL,
        "columns": [*COLUMNS, *dict.fromkeys(name for row in corrections for name in row.columns)],
        "earlier_rows": list(map(_format_correction, corrections)),
        "formula_prefix": FORMULA_PREFIX.pattern,
        "clips": [_describe_card(*card) for card in cards],
    }
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(template).render(
        title=review.title,
        summary=review.summary,
        cards=cards,
        has_audio=bool(media[0].audio),
        confusion=review.confusion is not None and review.confusion.to_dict("index"),
        listed_cells={(item.label, item.predicted) for item in review.items},
        format_time=_format_time,
        max_seconds=MAX_PREVIEW_SECONDS,
        state=state,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def encode_media(preview: Preview, max_length: int) -> Media:
    """Encode `preview` in at most `max_length` characters. The audio gets what the image leaves."""
    image, clip = encode_thumbnail(preview.log_mel), preview.clip
    audio = (
        "" if preview.samples is None else encode_audio(preview.samples, clip.rate, max_length - len(image))
    )
    return Media(image, audio, clip.seconds)


def _describe_card(item: ReviewItem, media: Media) -> dict[str, Any]:
    """Return the script's view of a card. `row` holds its cells in the corrections file, but the action."""
    path, _, clip = item.region
    cells = {"path": path, "label": item.label, "checksum": format_checksum(clip.content_hash)}
    row = cells | _format_span(*clip.span)
    return {"row": row, "likeliest": list(item.likeliest), "seconds": media.seconds}


def _format_correction(row: Correction) -> dict[str, str]:
    cells = {"path": row.path, "action": row.action, "label": row.label, "checksum": row.checksum}
    return row.columns | cells | _format_span(row.start, row.end)


def _format_span(start: float, end: float | None) -> dict[str, str]:
    return {"start": f"{start:.3f}", "end": "" if end is None else f"{end:.3f}"}


def _format_time(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{seconds:04.1f}"
