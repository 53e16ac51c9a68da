"""A colorectal history, read from its message and checked."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from nextscreen.clinical.case import item_paths, listed
from nextscreen.clinical.colorectal.results import Reader, Reading
from nextscreen.clinical.dates import parse_date
from nextscreen.errors import InputError
from nextscreen.v1 import screening_pb2 as pb

FITS, COLONOSCOPIES = "colorectal.fit_results", "colorectal.colonoscopies"
FIT_PATHS, COLONOSCOPY_PATHS = item_paths(FITS), item_paths(COLONOSCOPIES)

# Plain tuples, as a table of millions of tests makes one for each row. The last part is the path in the request.
Fit = tuple[date, Reading, str]
Colonoscopy = tuple[date, int, str]  # date, finding, path

_FINDINGS = frozenset(pb.Finding.values()) - {pb.FINDING_UNSPECIFIED}


class History(NamedTuple):
    fit_results: Sequence[Fit]
    colonoscopies: Sequence[Colonoscopy]


def read_history(message: pb.ColorectalHistory, read: Reader) -> History:
    results, exams = listed(message.fit_results, FITS), listed(message.colonoscopies, COLONOSCOPIES)
    fits: list[Fit] = []
    for fit, path in zip(results, FIT_PATHS, strict=False):
        try:
            value = fit.value or (0.0 if fit.HasField("value") else None)
            reading = read(fit.comparator, value, fit.unit, fit.interpretation)
            fits.append((parse_date(fit.date, "date"), reading, path))
        except InputError as error:
            raise error.within(path) from None
    return History(fits, list(map(_read_colonoscopy, exams, COLONOSCOPY_PATHS)) if exams else ())


def _read_colonoscopy(exam: pb.Colonoscopy, path: str) -> Colonoscopy:
    day = parse_date(exam.date, f"{path}.date")
    if exam.finding not in _FINDINGS:
        raise InputError(f"{path}.finding", "is required; send FINDING_UNKNOWN if it is unknown")
    return day, exam.finding, path


def of_values(results: Iterable[tuple[date, float]], read: Reader) -> History:
    """A history of FITs in µg/g and nothing else."""
    dated = zip(results, FIT_PATHS, strict=False)
    return History([(day, read("", value, "ug/g", 0), path) for (day, value), path in dated], ())
