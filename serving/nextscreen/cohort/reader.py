"""Reads a cohort table, whole or some patients at a time."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nextscreen.cohort import rows
from nextscreen.cohort.cells import Column, read_cells
from nextscreen.cohort.columns import COLUMNS, INVENTED_COLUMN, Header
from nextscreen.cohort.meanings import interpret
from nextscreen.cohort.patients import doubts, number_patients
from nextscreen.cohort.write import INVENTED_ID_PREFIX
from nextscreen.errors import InputError
from nextscreen.site import Site

CHUNK_ROWS = 400_000
ROWS_PER_PATIENT = 20  # a patient's answer takes about as much memory as this many rows
PROBLEM_TYPES = {
    "patient": pl.UInt32,
    "row": pl.UInt32,
    "patient_id": pl.String,
    "column": pl.String,
    "cause": pl.String,
}


@dataclass(frozen=True)
class Cohort:
    """A cohort table. A patient with a bad row is in `problems` and has no row in `rows`."""

    programme: str
    rows: pl.DataFrame  # sorted by patient and test date; FIT values are in µg/g
    problems: pl.DataFrame  # row, patient_id, column, cause
    subgroups: tuple[str, ...]  # the text columns of `rows` that the file added
    patients_read: int
    invented: bool  # `nextscreen synth` made some or all of it
    sha256: str

    def exclusions(self) -> dict[str, int]:
        """Patients left out for a bad row, counted by the first fault of each."""
        first = self.problems.drop_nulls("patient_id").unique("patient_id", keep="first")
        counts = first.group_by("column", "cause").len().sort("len", "column", "cause", descending=[True, False, False])
        return {f"Bad row: {column} {cause}": count for column, cause, count in counts.iter_rows()}


def read_cohort(path: Path, programme: str, site: Site) -> Cohort:
    """Read a whole table. Patients are numbered from 0, in the order in which the file first names them."""
    table = CohortFile(path, programme, site, date.today(), subgroups=True)
    sound, faults = zip(*table.chunks(), strict=True)
    frame = pl.concat(sound, rechunk=True).with_columns(pl.col("patient").rle_id())
    problems = pl.concat(faults).drop("patient").sort("row", maintain_order=True)
    if frame.is_empty():
        row, _, column, cause = problems.row(0)
        raise InputError(path.name, f"has no patient without a bad row. The first is row {row}: {column} {cause}")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return Cohort(programme, frame, problems, tuple(table.subgroups), table.patient_ids.len(), table.invented, digest)


class CohortFile:
    """A table's cells in compact form. `chunks` gives them types, a few thousand patients at a time."""

    def __init__(self, path: Path, programme: str, site: Site, today: date, subgroups: bool = False) -> None:
        if programme not in COLUMNS:
            raise InputError("programme", f"must be one of {', '.join(COLUMNS)}")
        self._programme, self._site, self._today = programme, site, today
        cells = read_cells(path, Header(programme, site.cohort), site.cohort, subgroups)
        self.unused = cells.unused
        self._first_row = cells.first_row
        self._meanings = interpret(cells, site.cohort)
        ours = {column.heading.ours: column for column in cells.columns}
        self._titles = {name: column.heading.title for name, column in ours.items()}
        others = [column for column in cells.columns if column.heading.ours is None]
        self.subgroups = {_subgroup_name(column.heading.title): _folded(column) for column in others}
        self.patient_ids, self._patient = number_patients(ours["patient_id"])
        self.invented = INVENTED_COLUMN in ours or bool(
            self.patient_ids.str.to_lowercase().str.starts_with(INVENTED_ID_PREFIX).any()
        )
        if self.patient_ids.is_empty():
            raise InputError(path.name, "has no patients below its header")

    def chunks(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """The sound patients' rows, and the other patients' problems. Every patient is in one of them."""
        order = pl.Series(self._patient).arg_sort().to_numpy()
        ends = np.searchsorted(self._patient[order], np.arange(self.patient_ids.len() + 1, dtype=np.int32))
        loads = ends - ends[0] + ROWS_PER_PATIENT * np.arange(len(ends))  # ends[0] counts the rows without a patient
        cuts = np.unique([*ends[np.searchsorted(loads, np.arange(0, loads[-1], CHUNK_ROWS))], ends[-1]])
        waiting = self._doubts()
        for index in np.split(order, cuts)[1:-1]:
            frame, problems = self._checked(index)
            due = pl.col("patient").fill_null(0) <= self._patient[index[-1]]
            problems, waiting = pl.concat([problems, waiting.filter(due)]), waiting.filter(~due)
            frame = frame.filter(~pl.col("patient").is_in(problems["patient"].implode()))
            place = frame["row"].to_numpy() - self._first_row
            groups = [column.values.gather(column.codes[place]).alias(name) for name, column in self.subgroups.items()]
            frame = rows.tidy(frame.with_columns(groups), self._programme, list(self.subgroups))
            yield frame, problems.sort("row", maintain_order=True)

    def _checked(self, index: NDArray[np.uint32]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows at `index` with their types, and their problems."""
        frame = pl.DataFrame({"patient": self._patient[index].astype(np.uint32), "row": index + self._first_row})
        frame = frame.with_columns(conditions=pl.lit(0, pl.UInt32))
        checks: list[rows.Check] = []
        for meanings in self._meanings:
            codes = pl.Series(meanings.column.codes[index], dtype=pl.UInt32)
            typed = meanings.typed[codes]
            if "conditions" in typed.columns:
                typed = typed.select(pl.col("conditions").fill_null(0) | pl.lit(frame["conditions"]))
            frame = frame.with_columns(typed)
            if meanings.problems.count():
                causes = pl.lit(meanings.problems.gather(codes))
                checks.append((meanings.column.heading.title, causes.is_not_null(), causes))
        frame, row_checks = rows.complete(frame, self._programme, self._site, self._today)
        unreadable = self._failures(frame, checks)
        # An unreadable cell is null by now, and is not to be reported as empty as well.
        others = self._failures(
            frame, [(self._titles.get(name, name), failed, cause) for name, failed, cause in row_checks]
        )
        return frame, pl.concat([unreadable, others.join(unreadable, on=["row", "column"], how="anti")])

    @staticmethod
    def _failures(frame: pl.DataFrame, checks: list[rows.Check]) -> pl.DataFrame:
        found = [pl.DataFrame(schema=PROBLEM_TYPES)]
        faults = frame.select(failed.alias(str(number)) for number, (_, failed, _) in enumerate(checks))
        for (column, _, cause), at_fault in zip(checks, faults, strict=True):
            if at_fault.any():
                text = pl.lit(cause) if isinstance(cause, str) else cause
                found.append(
                    frame.select("patient", "row", "patient_id", column=pl.lit(column), cause=text).filter(at_fault)
                )
        return pl.concat(found)

    def _doubts(self) -> pl.DataFrame:
        no_id = np.flatnonzero(self._patient < 0)
        filled = [each.column.values.is_not_null().to_numpy()[each.column.codes[no_id]] for each in self._meanings]
        found = doubts(self.patient_ids, self._patient, no_id[np.any(filled, axis=0)], self._birth_dates)
        return found.select(
            "patient",
            row=pl.col("index") + self._first_row,
            patient_id=self.patient_ids.gather(found["patient"]),
            column=pl.lit(self._titles["patient_id"]),
            cause="cause",
        )

    def _birth_dates(self) -> pl.Series:
        for meanings in self._meanings:
            if meanings.column.heading.ours == "birth_date":
                return meanings.typed["birth_date"].gather(meanings.column.codes)
        return pl.repeat(None, self._patient.size, dtype=pl.Date, eager=True)


def _subgroup_name(title: str) -> str:
    """The title, in quotes if it is one of our own names or polars would take it for a pattern."""
    return f'"{title}"' if title in ("patient", "row") or title.startswith(("^", "*")) else title


def _folded(column: Column) -> Column:
    """The column with one spelling for "White", "white" and "White."."""
    text = pl.col("text")
    spelling = text.min().over(text.str.to_lowercase().str.strip_chars_end("."))
    return replace(column, values=pl.DataFrame({"text": column.values}).select(spelling).to_series())
