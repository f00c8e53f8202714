"""Spreadsheet workbooks as rows of text."""

import zipfile
from datetime import timedelta
from pathlib import Path

from scenetree.datasets.text import require_table_size
from scenetree.errors import DataError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def is_workbook(path: Path) -> bool:
    """Return whether `path` has the suffix of a workbook."""
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Return the rows of each visible sheet of `path`. A merged cell's value fills its first column.

    Raises:
        DataError: If the workbook is too large, encrypted or corrupt.
    """
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets, has_merged_cells = {}, path.suffix.lower() != ".ods"  # calamine does not list them for ODS
    try:
        require_table_size(path, _get_uncompressed_size(path))
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            for metadata in workbook.sheets_metadata:
                if metadata.visible != SheetVisibleEnum.Visible:
                    continue
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=has_merged_cells)
                values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                rows = sheets[metadata.name] = [[_format_cell(value) for value in row] for row in values]
                for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merged_cells else ():
                    for row in rows[top + 1 : bottom + 1]:
                        row[left : left + 1] = rows[top][left : left + 1]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(f"{path} cannot be read as a workbook: {error}") from None
    return sheets


def _get_uncompressed_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # the precision that spreadsheets display; 3.0 becomes "3"
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
    return str(getattr(value, "value", value))  # an error cell's `value` is its text, such as "#N/A"
