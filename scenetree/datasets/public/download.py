"""Resumable download of one archive, with retries and verification."""

import hashlib
import logging
import zlib
from http import HTTPStatus
from importlib import metadata
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential
from tqdm import tqdm
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from scenetree.datasets.public.catalogue import Archive
from scenetree.errors import DataError

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 60
INITIAL_BACKOFF_SECONDS = 1.0
MAX_BACKOFF_SECONDS = 30
RATE_LIMIT_WINDOW_SECONDS = 60  # Zenodo counts requests per minute
MAX_RETRY_AFTER_SECONDS = 3600
MAX_ATTEMPTS_WITHOUT_PROGRESS = 5
CHUNK_BYTES = 1 << 14
ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError)


def download_archive(url: str, archive: Archive, path: Path) -> None:
    """Download `url` to `path`, resuming an earlier attempt. `path` appears only after verification.

    Raises:
        DataError: If the download fails, or twice gives a file that does not match `archive`.
    """
    partial_path = get_partial_path(path)
    for _ in range(2):  # the corrupt bytes may come from an earlier run
        try:
            _download_with_retries(url, partial_path)
        except requests.RequestException as error:
            delay = _get_requested_delay(error)
            retry_advice = f"Run again after {delay:.0f} s" if delay else "Run again"
            raise DataError(
                f"could not download {url}: {error}\n"
                f"{retry_advice} to resume, or save the file as "
                f"{archive.name} and set dataset.path to its directory"
            ) from None
        if not (mismatch := describe_mismatch(partial_path, archive)):
            partial_path.replace(path)
            return
        partial_path.unlink()
    raise DataError(f"the download of {url} failed verification: {mismatch}")


def get_partial_path(path: Path) -> Path:
    """Return the file in which an incomplete download of `path` is kept for the next run."""
    return path.with_name(f"{path.name}.partial")


def describe_mismatch(path: Path, archive: Archive) -> str | None:
    """Return how the file at `path` differs from `archive`, or None if it matches.

    The MD5 decides if `archive` has one. Otherwise the size and the zip file's CRCs do.
    """
    if archive.md5:
        md5 = compute_md5(path)
        return None if md5 == archive.md5 else f"expected MD5 {archive.md5}, got {md5}"
    if archive.size not in (None, size := path.stat().st_size):
        return f"expected {archive.size} bytes, got {size}"
    try:
        with ZipFile(path) as zip_file:
            corrupt_member = zip_file.testzip()
    except (*ZIP_ERRORS, OSError) as error:
        return f"the zip file is corrupt ({error})"
    return corrupt_member and f"the zip member {corrupt_member} is corrupt"


def compute_md5(path: Path) -> str:
    """Return the MD5 hex digest of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _download_with_retries(url: str, partial_path: Path) -> None:
    """A long download may be interrupted often, so only attempts without progress count toward the limit."""
    partial_path.touch()
    max_size, stalled_count = partial_path.stat().st_size, 0

    def should_stop(state: RetryCallState) -> bool:
        nonlocal max_size, stalled_count
        size = partial_path.stat().st_size
        max_size, stalled_count = max(size, max_size), 0 if size > max_size else stalled_count + 1
        return (
            stalled_count >= MAX_ATTEMPTS_WITHOUT_PROGRESS or state.upcoming_sleep > MAX_RETRY_AFTER_SECONDS
        )

    def log_retry(state: RetryCallState) -> None:
        logger.info("%s: retrying in %.0f s", _get_error(state), state.upcoming_sleep)

    retry = retry_if_exception(_is_retryable)
    retrying = Retrying(
        stop=should_stop, wait=_compute_delay, retry=retry, before_sleep=log_retry, reraise=True
    )
    retrying(_download_remainder, url, partial_path)


def _get_error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _compute_delay(state: RetryCallState) -> float:
    backoff = wait_exponential(INITIAL_BACKOFF_SECONDS, max=MAX_BACKOFF_SECONDS)(state)
    return max(backoff, _get_requested_delay(_get_error(state)))


def _get_requested_delay(error: BaseException | None) -> float:
    """Return the seconds that the server asked to wait, or 0. Retry-After holds seconds or an HTTP date."""
    if not isinstance(error, requests.HTTPError) or error.response is None:
        return 0
    try:
        return Retry().parse_retry_after(error.response.headers["Retry-After"])
    except KeyError, InvalidHeader:
        return RATE_LIMIT_WINDOW_SECONDS if error.response.status_code == HTTPStatus.TOO_MANY_REQUESTS else 0


def _is_retryable(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        is_rate_limit = status == HTTPStatus.FORBIDDEN and "Retry-After" in error.response.headers  # GitHub's
        return (
            status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
            or status >= 500
            or is_rate_limit
        )
    return isinstance(error, requests.RequestException)


def _download_remainder(url: str, partial_path: Path) -> None:
    # Zenodo has refused the default User-Agent of requests, and asks clients to identify themselves.
    headers = {"User-Agent": f"scenetree/{metadata.version('scenetree')}", "Accept-Encoding": "identity"}
    if offset := partial_path.stat().st_size:
        headers["Range"] = f"bytes={offset}-"
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == HTTPStatus.RANGE_NOT_SATISFIABLE:
            return
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            offset = 0
        length = response.headers.get("Content-Length")
        total = offset + int(length) if length else None
        bar = tqdm(
            desc=partial_path.stem, total=total, initial=offset, unit="B", unit_scale=True, mininterval=1
        )
        with bar, partial_path.open("ab" if offset else "wb") as file:
            for chunk in response.iter_content(CHUNK_BYTES):
                bar.update(file.write(chunk))
