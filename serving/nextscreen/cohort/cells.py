"""From a CSV, TSV, xlsx or Parquet file to its cells, as text.

A column is kept as its distinct values and a small code for each row. Each spelling is then parsed once, and ten
million rows take a few hundred megabytes.
"""

import csv
import itertools
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import fastexcel
import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextscreen.cohort.columns import Header, Heading
from nextscreen.errors import InputError, LimitError
from nextscreen.site.cohort import CohortSettings

MOST_ROWS = 200_000_000
MOST_COLUMNS = 2000
MOST_WORKBOOK_BYTES = 2 * 2**30  # unpacked; a full sheet of 30 columns is about half of this
HEADER_SEARCH_ROWS = 50
LONGEST_HEADER = 100_000  # characters
MOST_SUBGROUP_SPELLINGS = 100  # an unknown column with more is a name or a number, and is not kept
BLOCK_CHARACTERS = 8 * 2**20  # also the longest row
BLOCK_ROWS = 200_000
BLANKS = ("", "na", "n/a", "#n/a", "null", "nan", "-", ".", "\\n")
SURPLUS = "(after the last column)"


@dataclass(frozen=True)
class Column:
    """Row i holds `values[codes[i]]`. Values are trimmed, and blanks are null."""

    heading: Heading
    values: pl.Series
    codes: NDArray[np.unsignedinteger]


@dataclass(frozen=True)
class Cells:
    """The rows below the header, empty ones included."""

    columns: list[Column]
    unused: list[str]  # titles of the columns that no rule reads
    first_row: int  # as a spreadsheet numbers it
    separator: str = ""


def read_cells(path: Path, header: Header, settings: CohortSettings, subgroups: bool) -> Cells:
    """Read the columns that `header` knows and, with `subgroups`, those that could be subgroups."""
    suffix = path.suffix.lower()
    if not path.stat().st_size:
        raise InputError(path.name, "is empty")
    try:
        if suffix == ".parquet":
            return _read_parquet(path, header, subgroups)
        if suffix == ".xlsx":
            return _read_workbook(path, header, settings.sheet, subgroups)
        if suffix in (".csv", ".tsv", ".txt"):
            return _read_text(path, header, settings.encoding, subgroups)
    # The libraries' own messages quote cells, which are patient data.
    except UnicodeError:
        raise InputError(
            path.name,
            f"is not {settings.encoding.removesuffix('-sig')} text. "
            'Save it as "CSV UTF-8", or set cohort.encoding in the site file '
            '(Excel\'s plain CSV is usually "cp1252" and its Unicode Text "utf-16")',
        ) from None
    except (pl.exceptions.PolarsError, fastexcel.FastExcelError, zipfile.BadZipFile, csv.Error):
        cause = (
            "is damaged, protected or of another format"
            if suffix in (".xlsx", ".parquet")
            else "has an unpaired quotation mark"
        )
        raise InputError(path.name, f"cannot be read: it {cause}") from None
    raise InputError(path.name, "must be a .csv, .tsv, .xlsx or .parquet file")


def _read_parquet(path: Path, header: Header, subgroups: bool) -> Cells:
    table = pl.scan_parquet(path.resolve(), glob=False)
    schema = table.collect_schema()
    text = [_as_text(pl.nth(position), dtype) for position, dtype in enumerate(schema.dtypes())]
    blocks = table.select(text).collect_batches(chunk_size=BLOCK_ROWS)
    return Cells(*_encode(blocks, header.headings(schema.names()), subgroups), first_row=1)


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.List) and dtype.inner == pl.String:
        return column.list.join(";")
    if isinstance(dtype, pl.Datetime):
        return column.dt.date().cast(pl.String)
    if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
        return pl.when(column.is_not_null()).then(pl.lit(str(dtype))).name.keep()
    return column.cast(pl.String)


def _read_workbook(path: Path, header: Header, sheet: str | None, subgroups: bool) -> Cells:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_WORKBOOK_BYTES:
            raise LimitError(path.name, "unpacks to over 2 GiB; save it as CSV")
    workbook = fastexcel.read_excel(path)
    if sheet is not None and sheet not in workbook.sheet_names:
        raise InputError("cohort.sheet", f"is not one of the workbook's sheets: {', '.join(workbook.sheet_names)}")
    tables = {}
    for name in [sheet] if sheet is not None else workbook.sheet_names:
        grid = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        scores = [header.score(row) for row in grid.head(HEADER_SEARCH_ROWS).iter_rows()]
        if max(scores, default=0) > 1:
            tables[name] = grid, scores.index(max(scores))
    if len(tables) > 1:
        raise InputError(
            path.name, f"has tables on several sheets ({', '.join(tables)}); join them, or set cohort.sheet"
        )
    if not tables:
        header.headings([])  # says which column to map first
    ((grid, line),) = tables.values()
    return Cells(*_encode([grid.slice(line + 1)], header.headings(grid.row(line)), subgroups), first_row=line + 2)


def _read_text(path: Path, header: Header, encoding: str, subgroups: bool) -> Cells:
    with path.open(encoding=encoding) as file:
        top = [file.readline(LONGEST_HEADER) for _ in range(HEADER_SEARCH_ROWS)]
        candidates = [
            (line, separator, titles)
            for separator in ",;\t|"
            for line, titles in enumerate(csv.reader(top, delimiter=separator, skipinitialspace=True))
        ]
        line, separator, titles = max(candidates, key=lambda candidate: header.score(candidate[2]))
        headings = header.headings(titles)
        file.seek(0)
        list(itertools.islice(csv.reader(file, delimiter=separator, skipinitialspace=True), line + 1))
        # A cell past the header's end shows that the row's cells have shifted.
        width = max(position for position, title in enumerate(titles) if title.strip()) + 1
        headings.append(Heading(width, SURPLUS, SURPLUS))
        blocks = _text_blocks(file, separator, width + 1)
        return Cells(*_encode(blocks, headings, subgroups), first_row=line + 2, separator=separator)


def _text_blocks(file: TextIO, separator: str, width: int) -> Iterator[pl.DataFrame]:
    while text := file.read(BLOCK_CHARACTERS):
        lines = [text, file.readline(BLOCK_CHARACTERS)]
        quotes = sum(line.count('"') for line in lines if '"' in line)
        while quotes % 2 and len(lines) < BLOCK_ROWS:  # a block may not end inside a quoted cell
            lines.append(file.readline(BLOCK_CHARACTERS))
            quotes += lines[-1].count('"')
        yield pl.read_csv(
            "".join(lines).encode(),
            has_header=False,
            separator=separator,
            schema={str(position): pl.String for position in range(width)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )


def _encode(
    blocks: Iterable[pl.DataFrame], headings: Sequence[Heading], subgroups: bool
) -> tuple[list[Column], list[str]]:
    if len(headings) > MOST_COLUMNS:
        raise LimitError("cohort", f"has more than {MOST_COLUMNS} columns")
    encoders = [_Encoder(heading) for heading in headings if heading.ours or subgroups]
    rows = 0
    for block in _read_ahead(iter(blocks)):
        rows += block.height
        if rows > MOST_ROWS:
            raise LimitError("cohort", f"has more than {MOST_ROWS:,} rows")
        for encoder in encoders:
            encoder.add(block.to_series(encoder.heading.position))
        encoders = [each for each in encoders if each.heading.ours or each.distinct <= MOST_SUBGROUP_SPELLINGS]
    return [encoder.finish() for encoder in encoders], [heading.title for heading in headings if not heading.ours]


def _read_ahead(blocks: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same blocks, each read on another thread while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


class _Encoder:
    """Gathers one column, block by block."""

    def __init__(self, heading: Heading) -> None:
        self.heading = heading
        self.distinct = 1
        self._categories = pl.Categories.random()
        # Polars forgets the categories when their last series goes, so one is kept. It gives blanks the code 0.
        self._blank = pl.Series([""], dtype=pl.Categorical(self._categories))
        self._codes: NDArray[np.unsignedinteger] = np.empty(0, np.uint8)

    def add(self, text: pl.Series) -> None:
        codes = text.cast(self._blank.dtype).to_physical().fill_null(0).to_numpy()
        self.distinct = max(self.distinct, int(codes.max(initial=0)) + 1)
        self._codes = self._codes.astype(np.min_scalar_type(self.distinct), copy=False)
        filled = self._codes.size
        self._codes.resize(filled + codes.size, refcheck=False)  # in place: joining blocks would double the memory
        self._codes[filled:] = codes

    def finish(self) -> Column:
        # ="007" is how exports keep Excel from dropping leading zeros.
        text = self._categories.to_series().str.normalize("NFKC").str.strip_chars(" \t\n\r\0\ufeff\u200b")
        text = text.str.replace(r'^=?"(.*)"$', "$1")
        values = pl.select(pl.when(~text.str.to_lowercase().is_in(BLANKS)).then(text)).to_series()
        return Column(self.heading, values, self._codes)
