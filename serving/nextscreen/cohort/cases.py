"""From a cohort's typed rows to the cases that the rules take. Nothing clinical is decided here."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from functools import cache
from itertools import islice, repeat
from typing import Any

import numpy as np
import polars as pl

from nextscreen.clinical.breast import history as breast
from nextscreen.clinical.case import Case
from nextscreen.clinical.colorectal import history as colorectal
from nextscreen.clinical.colorectal.results import Reader, reader
from nextscreen.cohort.columns import RISKS
from nextscreen.cohort.rows import PATIENT_TYPES
from nextscreen.cohort.schema import CONDITIONS
from nextscreen.site import Site
from nextscreen.v1 import screening_pb2 as pb

Columns = tuple[list[Any], ...]

_SEXES = {"female": pb.SEX_FEMALE, "male": pb.SEX_MALE, "unknown": pb.SEX_UNKNOWN, None: pb.SEX_UNKNOWN}
_RESULTS = {
    None: pb.INTERPRETATION_UNSPECIFIED,
    "negative": pb.INTERPRETATION_NEGATIVE,
    "positive": pb.INTERPRETATION_POSITIVE,
    "inconclusive": pb.INTERPRETATION_INCONCLUSIVE,
}
_FINDINGS = {
    "normal": pb.FINDING_NORMAL,
    "adenoma": pb.FINDING_ADENOMA,
    "advanced_adenoma": pb.FINDING_ADENOMA,
    "cancer": pb.FINDING_CANCER,
    "incomplete": pb.FINDING_INCOMPLETE,
    "unknown": pb.FINDING_UNKNOWN,
}


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Cases are millions of tuples without cycles, and Python's searching them for one doubles the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def split(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each patient, and the tests without what is repeated on each of them."""
    return rows.filter(pl.col("patient").is_first_distinct()), rows.drop("patient_id", "row", *PATIENT_TYPES)


def cases(patients: pl.DataFrame, rows: pl.DataFrame, programme: str, site: Site, as_of: date) -> Iterator[Case]:
    """From the two parts of `split`, a case for each patient with the whole history. Each is made when it is taken."""
    diagnosed = pl.col("diagnosis_date").is_not_null().cast(pl.UInt32) * (1 << CONDITIONS[f"{programme}_cancer"])
    dead = (pl.col("death_date") <= as_of).fill_null(False).cast(pl.UInt32) * (1 << pb.CONDITION_DECEASED)
    masks = patients.select(pl.col("conditions") | diagnosed | dead).to_series()
    if programme == "breast":
        histories = _breast_histories(rows, patients["patient"], site.breast.risk_model if site.breast else "")
    else:
        assert site.colorectal
        histories = _colorectal_histories(rows, patients["patient"], reader(site.colorectal))
    return map(
        Case,
        repeat(programme),
        repeat(as_of),
        patients["patient_id"].to_list(),
        _objects(patients["birth_date"]),
        _objects(patients["sex"], _SEXES),
        map(_conditions, masks.to_list()),
        histories,
    )


@cache
def _conditions(mask: int) -> tuple[int, ...]:
    return tuple(number for number in CONDITIONS.values() if mask >> number & 1)


def _colorectal_histories(rows: pl.DataFrame, patients: pl.Series, read: Reader) -> Iterator[Any]:
    def fit_results(tests: pl.DataFrame) -> Columns:
        results = tests.select("fit_comparator", "fit_value", "fit_result")
        distinct = results.unique()
        readings = (read(sign or "", value, "ug/g", _RESULTS[call]) for sign, value, call in distinct.iter_rows())
        kinds = results.join(distinct.with_row_index(), results.columns, nulls_equal=True, maintain_order="left")
        return _objects(tests["fit_date"]), np.fromiter(readings, object)[kinds["index"].to_numpy()].tolist()

    def colonoscopies(exams: pl.DataFrame) -> Columns:
        return _objects(exams["colonoscopy_date"]), _objects(exams["colonoscopy_finding"], _FINDINGS)

    return map(
        colorectal.History,
        _by_patient(rows.drop_nulls("fit_date"), patients, fit_results, colorectal.FIT_PATHS),
        _by_patient(rows.drop_nulls("colonoscopy_date"), patients, colonoscopies, colorectal.COLONOSCOPY_PATHS),
    )


def _breast_histories(rows: pl.DataFrame, patients: pl.Series, site_model: str) -> Iterator[Any]:
    horizons = {name: int(name.removeprefix("risk_").removesuffix("y")) for name in RISKS if rows[name].count()}

    def assessments(exams: pl.DataFrame) -> Columns:
        pairs = zip(*(zip(repeat(years), exams[name].to_list()) for name, years in horizons.items()), strict=True)
        risks = [[pair for pair in exam if pair[1] is not None] for exam in pairs]
        return _objects(exams["exam_date"]), _objects(exams["risk_model"], {None: site_model}), risks

    def mammograms(exams: pl.DataFrame) -> Columns:
        return _objects(exams["exam_date"]), exams["birads"].fill_null(breast.NO_CATEGORY).to_list()

    assessed = rows.filter(pl.any_horizontal(pl.col(RISKS).is_not_null()))
    return map(
        breast.History,
        _by_patient(assessed, patients, assessments, breast.ASSESSMENT_PATHS),
        _by_patient(rows.drop_nulls("exam_date"), patients, mammograms, breast.MAMMOGRAM_PATHS),
    )


def _by_patient(
    rows: pl.DataFrame, patients: pl.Series, parts: Callable[[pl.DataFrame], Columns], paths: Sequence[str]
) -> Iterator[Sequence[Any]]:
    """For each of `patients`, a test for each of their rows: its `parts`, then its path as in a request."""
    if rows.is_empty():
        return repeat(())
    owners = rows["patient"].to_numpy()
    ends = np.searchsorted(owners, patients.to_numpy(), side="right")
    counts = np.diff(ends, prepend=0)
    places = np.arange(len(owners)) - (ends - counts).repeat(counts)
    tests = zip(*parts(rows), np.array(paths, object)[places].tolist(), strict=True)
    return map(list, map(islice, repeat(tests), counts.tolist()))


def _objects(column: pl.Series, translation: Mapping[Any, object] | None = None) -> list[Any]:
    """A column of dates or keywords as Python objects, making each distinct one once."""
    if column.is_empty():
        return []
    distinct = column.unique()
    codes, known = (each.to_physical().cast(pl.Int64).fill_null(-1).to_numpy() for each in (column, distinct))
    table = np.empty(np.ptp(known) + 1, object)
    table[known - known.min()] = [(translation or {}).get(value, value) for value in distinct.to_list()]
    objects: list[Any] = table[codes - known.min()].tolist()
    return objects
