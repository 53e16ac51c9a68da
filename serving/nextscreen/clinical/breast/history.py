"""A breast history, checked against what the bundle expects."""

from collections.abc import Sequence
from datetime import date
from operator import itemgetter
from typing import Any, NamedTuple

from nextscreen.bundle import RiskModel
from nextscreen.clinical.case import Case, in_order, item_paths, listed
from nextscreen.clinical.dates import parse_date
from nextscreen.errors import InputError
from nextscreen.v1 import screening_pb2 as pb

ASSESSMENTS, MAMMOGRAMS = "breast.assessments", "breast.mammograms"
ASSESSMENT_PATHS, MAMMOGRAM_PATHS = item_paths(ASSESSMENTS), item_paths(MAMMOGRAMS)
MIRAI_KEYS = {f"Year {years}": years for years in range(1, 6)}
NO_CATEGORY = -1
_HORIZON = itemgetter(0)

Risks = Sequence[tuple[int, Any]]  # (years, probability) pairs
Assessment = tuple[date, str, Risks, str]  # date, model, risks, path in the request
Mammogram = tuple[date, int, str]  # date, BI-RADS category, path


class History(NamedTuple):
    assessments: Sequence[Assessment]
    mammograms: Sequence[Mammogram]


class Latest(NamedTuple):
    """The assessment that counts."""

    day: date
    risks: list[float]  # at the bundle's horizons
    path: str


def read_history(message: pb.BreastHistory) -> History:
    return History(
        list(map(_read_assessment, listed(message.assessments, ASSESSMENTS), ASSESSMENT_PATHS)),
        list(map(_read_mammogram, listed(message.mammograms, MAMMOGRAMS), MAMMOGRAM_PATHS)),
    )


def _read_mammogram(exam: pb.Mammogram, path: str) -> Mammogram:
    if not 0 <= exam.birads <= 6:
        raise InputError(f"{path}.birads", "must be a category from 0 to 6")
    return parse_date(exam.date, f"{path}.date"), exam.birads if exam.HasField("birads") else NO_CATEGORY, path


def _read_assessment(message: pb.RiskAssessment, path: str) -> Assessment:
    try:
        risks = [
            (risk.years, risk.probability or (0.0 if risk.HasField("probability") else None))
            for risk in listed(message.risks, "risks")
        ]
        if predictions := message.predictions:
            if risks or not predictions.keys() <= MIRAI_KEYS.keys():
                raise InputError("predictions", 'must have the keys "Year 1" to "Year 5", and replaces risks')
            risks = [(MIRAI_KEYS[key], probability) for key, probability in predictions.items()]
        _check_risks(risks)
        return parse_date(message.date, "date"), message.model, risks, path
    except InputError as error:
        raise error.within(path) from None


def _check_risks(risks: Risks) -> None:
    shorter, lower = 0, 0.0
    for years, probability in sorted(risks, key=_HORIZON):
        if years <= shorter:
            field, problem = "years", "must be 1 or more, and given once"
        elif probability is None:
            field, problem = "probability", "is required"
        elif lower <= probability <= 1.0:
            shorter, lower = years, probability
            continue
        elif 0.0 <= probability < lower:
            field, problem = "probability", "falls as the horizon grows; risks must be cumulative"
        else:
            field, problem = "probability", "must be a fraction from 0 to 1, not a percentage"
        raise InputError(f"risks[{risks.index((years, probability))}].{field}", problem)


def latest_assessment(case: Case, expected: RiskModel) -> Latest | None:
    """The newest, which must come from the expected model.

    Several on that day count as one, with the highest risk at each horizon.
    """
    assessments: list[Assessment] = in_order(case.history.assessments, case)
    if not assessments:
        return None
    day, _, _, newest = assessments[-1]
    usable = [each[2:] for each in assessments if each[0] == day and each[1].strip().lower() == expected.name]
    if not usable:
        raise InputError(f"{newest}.model", f'must be "{expected.name}", which this site\'s bundle expects')
    rows = [_at_horizons(dict(risks), expected, path) for risks, path in usable]
    return Latest(day, list(map(max, rows[0], *rows)), usable[-1][1])


def _at_horizons(risks: dict[int, float], expected: RiskModel, path: str) -> list[float]:
    for years, highest in zip(expected.horizons_years, expected.highest_risks, strict=True):
        if years not in risks:
            raise InputError(f"{path}.risks", f"lack the {years}-year horizon that the bundle needs")
        if risks[years] > highest:
            raise InputError(
                f"{path}.risks",
                f"exceed {highest:g} at {years} years, more than {expected.name} gives; "
                "send calibrated fractions, not percentages or raw scores",
            )
    return [risks[years] for years in expected.horizons_years]
