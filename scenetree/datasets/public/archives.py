"""One part of a public data set in the cache: its archives, each extracted into a separate directory."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from zipfile import ZipFile

from filelock import FileLock

from scenetree.datasets.public.catalogue import Archive, Part
from scenetree.datasets.public.download import (
    ZIP_ERRORS,
    compute_md5,
    describe_mismatch,
    download_archive,
    get_partial_path,
)
from scenetree.errors import DataError
from scenetree.storage.directories import list_visible_files
from scenetree.storage.files import write_atomically

type FilesByName = dict[str, Path]  # keyed by base name, because archives differ in directory depth


@dataclass(frozen=True)
class CachedPart:
    """A part whose archives are downloaded and extracted on demand.

    Attributes:
        part: The catalog's description.
        directory: The location in the cache.
        user_directory: A directory in which the user may already have some of the archives.
    """

    part: Part
    directory: Path
    user_directory: Path | None

    def fetch_metadata(self) -> FilesByName:
        """Return the files of all but the numbered audio archives. Raises DataError for a wrong checksum."""
        files = self._fetch_files(
            [archive for archive in self.part.archives if ".audio." not in archive.name]
        )
        for name, expected in self.part.list_md5.items():
            if (actual := compute_md5(files[name]) if name in files else "no such file") != expected:
                raise DataError(
                    f"{name} is not the published list: expected MD5 {expected}, got {actual}. "
                    f"Remove {self.directory} to download it again"
                )
        return files

    def fetch_all(self) -> FilesByName:
        """Return the files of all archives. Raises DataError if one cannot be downloaded or extracted."""
        return self._fetch_files(self.part.archives)

    def estimate_remaining_bytes(self) -> float:
        """Return the disk space that `fetch_all` still requires."""
        if all(self._get_output_directory(archive).is_dir() for archive in self.part.archives):
            return 0
        user_copies = filter(None, map(self._find_user_copy, self.part.archives))
        present_bytes = sum(path.stat().st_size for path in [*self.directory.rglob("*"), *user_copies])
        return max(self.part.disk_gb * 1e9 - present_bytes, 0)

    def _fetch_files(self, archives: Sequence[Archive]) -> FilesByName:
        self.directory.mkdir(parents=True, exist_ok=True)
        directories = [self._get_output_directory(archive) for archive in archives]
        # Skipping the lock when nothing is missing lets a complete cache be read-only.
        if not all(directory.is_dir() for directory in directories):
            with FileLock(self.directory / ".lock"):
                for archive, directory in zip(archives, directories, strict=True):
                    if not directory.is_dir():
                        extract_archive(self._fetch_archive(archive), directory)
        return {path.name: path for directory in directories for path in list_visible_files(directory)}

    def _get_output_directory(self, archive: Archive) -> Path:
        return self.directory / archive.name.removesuffix(".zip")

    def _find_user_copy(self, archive: Archive) -> Path | None:
        path = self.user_directory and self.user_directory / archive.name
        return path if path and path.is_file() else None

    def _fetch_archive(self, archive: Archive) -> Path:
        cached_path = self.directory / archive.name
        path = self._find_user_copy(archive) or cached_path
        if not path.exists():
            download_archive(self.part.url_template.format(name=archive.name), archive, path)
        elif mismatch := describe_mismatch(path, archive):
            raise DataError(
                f"{path} failed verification: {mismatch}. Replace it, or remove it to download it"
            )
        get_partial_path(cached_path).unlink(missing_ok=True)
        return path


def extract_archive(path: Path, output_directory: Path) -> None:
    """Extract the zip file at `path` atomically.

    Raises:
        DataError: If it is corrupt, does not fit on the disk, or has a member outside `output_directory`.
    """
    try:
        with ZipFile(path) as zip_file:
            for name in zip_file.namelist():
                # Windows path rules are the stricter ones: they recognize both separators, and drives.
                if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
                    raise DataError(f"{path} is refused: its member {name!r} points outside its directory")
            extracted_bytes = sum(member.file_size for member in zip_file.infolist())
            require_disk_space(output_directory.parent, extracted_bytes, path.name)
            with write_atomically(output_directory) as temporary_directory:
                temporary_directory.mkdir()
                zip_file.extractall(temporary_directory)
    except ZIP_ERRORS as error:
        raise DataError(f"{path} is corrupt ({error}): remove it to download it again") from None


def require_disk_space(directory: Path, required_bytes: float, subject: str) -> None:
    """Raise a DataError that names `subject` if `directory` has less than `required_bytes` free."""
    directory.mkdir(parents=True, exist_ok=True)
    if required_bytes > (free_bytes := shutil.disk_usage(directory).free):
        raise DataError(
            f"{subject} requires {required_bytes / 1e9:.1f} GB in {directory}, which has "
            f"{free_bytes / 1e9:.1f} GB free: free disk space, or set SCENETREE_CACHE to another disk"
        )
