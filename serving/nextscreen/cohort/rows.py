"""From parsed cells to whole rows and patients: what must be there, and what must agree."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from nextscreen.clinical.case import MAX_HISTORY, MAX_ID_CHARACTERS, OLDEST_AGE
from nextscreen.clinical.colorectal.results import micrograms_per_gram
from nextscreen.clinical.dates import DAYS_PER_YEAR
from nextscreen.cohort.columns import RISKS, TEST_DATE
from nextscreen.cohort.meanings import KEYWORDS
from nextscreen.errors import InputError
from nextscreen.site import Site

Check = tuple[str, pl.Expr, str | pl.Expr]  # column, the rows at fault, cause

PATIENT_TYPES: dict[str, pl.DataType] = {
    **dict.fromkeys(("birth_date", "diagnosis_date", "last_followup_date", "death_date"), pl.Date()),
    "sex": pl.Enum(list(KEYWORDS["sex"])),
    "conditions": pl.UInt32(),
}
TYPES: dict[str, dict[str, pl.DataType]] = {
    "colorectal": {
        **PATIENT_TYPES,
        **dict.fromkeys(("fit_date", "colonoscopy_date"), pl.Date()),
        "fit_value": pl.Float64(),
        **{name: pl.Enum(list(KEYWORDS[name])) for name in ("fit_comparator", "fit_result", "colonoscopy_finding")},
    },
    "breast": {
        **PATIENT_TYPES,
        "exam_date": pl.Date(),
        **dict.fromkeys(RISKS, pl.Float64()),
        **{name: pl.Enum(list(KEYWORDS[name])) for name in ("risk_model", "density", "birads", "cancer_type")},
    },
}


def complete(frame: pl.DataFrame, programme: str, site: Site, today: date) -> tuple[pl.DataFrame, list[Check]]:
    """Add the columns that the file lacks, and list the checks that its rows must pass."""
    given = set(frame.columns)
    types = TYPES[programme]
    frame = frame.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in types.items() if name not in given)
    test_date = pl.col(TEST_DATE[programme])
    checks: list[Check] = []
    if site.cohort.undated:
        frame = frame.with_columns(test_date.fill_null(today))
        if programme == "colorectal":
            frame = frame.with_columns(
                pl.col("colonoscopy_date").fill_null(
                    pl.when(pl.col("colonoscopy_finding").is_not_null()).then(test_date)
                )
            )
        checks.append(("patient_id", pl.col("patient").is_duplicated(), "is repeated, which needs dates"))
    if "birth_date" not in given:
        # Half a year past the birthday, so that the age holds on the day of the test.
        lived = pl.duration(days=((pl.col("age_at_test").floor() + 0.5) * DAYS_PER_YEAR).cast(pl.Int32))
        born = test_date - lived
        first, last = born.min().over("patient"), born.max().over("patient")
        frame = frame.with_columns(birth_date=first + (last - first) / 2, age_spread=(last - first).dt.total_days())
        checks.append(("age_at_test", pl.col("age_spread") > 366, "does not fit the patient's other rows"))
    if "sex" not in given:  # only a breast table may lack it
        frame = frame.with_columns(pl.col("sex").fill_null("female"))
    checks += _patient_checks("birth_date" if "birth_date" in given else "age_at_test")
    checks += _date_checks([name for name in types if name.endswith("_date") and name in given], today)
    if programme == "breast":
        return frame, checks + _breast_checks([name for name in RISKS if name in given])
    return _with_fit_values(frame, site), checks + _colorectal_checks()


def _patient_checks(birth_column: str) -> list[Check]:
    def differs(value: pl.Expr) -> pl.Expr:
        return value.min().over("patient") != value.max().over("patient")

    return [
        ("patient_id", pl.len().over("patient") > MAX_HISTORY, f"is on more than the limit of {MAX_HISTORY} rows"),
        ("patient_id", pl.col("patient_id").str.len_bytes() > MAX_ID_CHARACTERS, "is too long"),
        (birth_column, pl.col("birth_date").min().over("patient").is_null(), "is empty"),
        ("birth_date", differs(pl.col("birth_date")), "differs between the patient's rows"),
        ("sex", differs(pl.col("sex").to_physical()), "differs between the patient's rows"),
    ]


def _date_checks(names: Sequence[str], today: date) -> list[Check]:
    born = pl.col("birth_date")
    tests = [name for name in names if name in (*TEST_DATE.values(), "colonoscopy_date")]
    return [
        *((name, pl.col(name) < born, "is before the birth date") for name in names),
        *((name, pl.col(name) > today, f"is after {today}") for name in tests),
        *(
            (name, (pl.col(name) - born).dt.total_days() > OLDEST_AGE * 365, f"gives an age of {OLDEST_AGE} or more")
            for name in tests
        ),
    ]


def _breast_checks(risks: Sequence[str]) -> list[Check]:
    has_exam = pl.any_horizontal(pl.col(*risks, "birads").is_not_null())
    return [
        ("exam_date", has_exam & pl.col("exam_date").is_null(), "is empty"),
        *(
            (
                risk,
                pl.col(risk) < pl.max_horizontal(risks[:index]),
                "is below a shorter horizon's; risks are cumulative",
            )
            for index, risk in enumerate(risks)
            if index
        ),
    ]


def _with_fit_values(frame: pl.DataFrame, site: Site) -> pl.DataFrame:
    """Merge what the value's cell says with the columns beside it, and convert to µg/g."""
    factor = site.colorectal.ng_ml_factor if site.colorectal else None
    if "unit_in_cell" not in frame.columns:  # a file of qualitative results
        frame = frame.with_columns(unit_in_cell=None, comparator_in_cell=None, result_in_cell=None)
    if "fit_unit" not in frame.columns:
        frame = frame.with_columns(fit_unit=pl.lit(site.cohort.fit_unit, pl.String))
    frame = frame.with_columns(
        disagrees=(pl.col("comparator_in_cell") != pl.col("fit_comparator"))
        | (pl.col("result_in_cell") != pl.col("fit_result")),
        fit_comparator=pl.coalesce("fit_comparator", "comparator_in_cell"),
        fit_result=pl.coalesce("fit_result", "result_in_cell"),
    )
    measured = ["fit_value", "unit_in_cell", "fit_unit"]
    distinct = frame.select(measured).drop_nulls("fit_value").unique()
    converted = pl.DataFrame(
        [_converted(value, in_cell, in_column, factor) for value, in_cell, in_column in distinct.iter_rows()],
        schema={"ug_g": pl.Float64, "unit_problem": pl.String},
        orient="row",
    )
    frame = frame.join(distinct.hstack(converted), on=measured, how="left", nulls_equal=True, maintain_order="left")
    return frame.with_columns(fit_value=pl.coalesce("ug_g", "fit_value"))


def _converted(
    value: float, in_cell: str | None, in_column: str | None, factor: float | None
) -> tuple[float | None, str | None]:
    try:
        readings = {micrograms_per_gram(value, unit, factor) for unit in (in_cell, in_column) if unit}
    except InputError as error:
        return None, error.problem
    if len(readings) == 1:
        return readings.pop(), None
    return (
        None,
        "differs from the unit beside the value"
        if readings
        else "is missing; for a file with no such column, set cohort.fit_unit",
    )


def _colorectal_checks() -> list[Check]:
    dated, valued = pl.col("fit_date").is_not_null(), pl.col("fit_value").is_not_null()
    reported = valued | pl.col("fit_result").is_not_null()
    undated_finding = pl.col("colonoscopy_finding").is_not_null() & pl.col("colonoscopy_date").is_null()
    return [
        ("fit_date", reported & ~dated, "is empty"),
        ("fit_value", (dated & ~reported) | (pl.col("fit_comparator").is_not_null() & ~valued), "is empty"),
        ("fit_value", pl.col("disagrees"), "contradicts fit_result or fit_comparator"),
        ("fit_value", (pl.col("fit_comparator") == "<") & (pl.col("fit_value") == 0), "is below zero"),
        ("fit_value", pl.col("fit_value").is_infinite(), "is not a number"),
        ("fit_unit", pl.col("unit_problem").is_not_null(), pl.col("unit_problem")),
        ("colonoscopy_date", undated_finding, "is empty"),
    ]


def tidy(frame: pl.DataFrame, programme: str, subgroups: Sequence[str]) -> pl.DataFrame:
    """Sound rows, sorted and without repeats, with what holds for a patient on each of their rows."""
    names = list(TYPES[programme])
    frame = frame.select("patient", "patient_id", "row", *names, *subgroups)
    frame = frame.sort("patient", TEST_DATE[programme], "row")
    per_patient = [
        pl.col("birth_date", "sex", "diagnosis_date", "death_date").min(),
        pl.col("last_followup_date").max(),
        pl.col("conditions").fill_null(0).bitwise_or(),
        *([pl.col("cancer_type").min()] if programme == "breast" else []),
    ]
    frame = frame.with_columns(column.over("patient") for column in per_patient)
    when = pl.col("patient", TEST_DATE[programme])
    if frame.select(pl.all_horizontal(when.eq_missing(when.shift())).any()).item():
        frame = frame.unique(["patient", *names], keep="first", maintain_order=True)
    frame = frame.with_columns(pl.col("last_followup_date").fill_null(pl.col("death_date")))
    if programme == "breast":
        return frame.with_columns(pl.col("density", "birads").cast(pl.String).cast(pl.Int8))
    unknown = pl.lit("unknown", TYPES[programme]["colonoscopy_finding"])
    return frame.with_columns(
        pl.col("colonoscopy_finding").fill_null(pl.when(pl.col("colonoscopy_date").is_not_null()).then(unknown))
    )
