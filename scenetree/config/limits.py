"""Limits on input. Each is well above the values of real recorders and public data sets."""

from scenetree.errors import DataError

MAX_CHANNELS = 64
MAX_FILE_HOURS = 240
SAMPLE_RATE_RANGE = (1000, 768_000)
MAX_CLASSES = 1000
MAX_CLIPS = 1_000_000
MAX_TABLE_BYTES = 256 << 20
MAX_PREDICTIONS_BYTES = 2 << 30


def require_at_most(count: float, limit: int, unit: str, subject: str = "file") -> None:
    """Raise DataError if `count` exceeds `limit`, stating that `subject` has `count` of `unit`."""
    if count > limit:
        raise DataError(f"{subject} has {count:,.0f} {unit}; the limit is {limit:,}")


def validate_duration(seconds: float) -> None:
    """Raise DataError if a file's duration of `seconds` exceeds `MAX_FILE_HOURS`."""
    require_at_most(seconds / 3600, MAX_FILE_HOURS, "hours of audio")


def validate_header(channels: int, rate: float, seconds: float) -> None:
    """Raise DataError if a file's `channels`, sample `rate` or duration in `seconds` is out of range."""
    require_at_most(channels, MAX_CHANNELS, "channels")
    min_rate, max_rate = SAMPLE_RATE_RANGE
    if not min_rate <= rate <= max_rate:
        raise DataError(f"file has a sample rate of {rate:,.0f} Hz; expected {min_rate:,} to {max_rate:,} Hz")
    validate_duration(seconds)
