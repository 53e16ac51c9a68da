"""What happened at the site: each FIT and what followed it, and each cancer and advanced adenoma."""

from dataclasses import dataclass

import polars as pl

from nextscreen.clinical.colorectal.rules import Colorectal
from nextscreen.clinical.dates import DAYS_PER_YEAR
from nextscreen.cohort import Cohort
from nextscreen.errors import InputError
from nextscreen.v1 import screening_pb2 as pb
from nextscreen_training.release.folds import first_judging_fold, folds_of

DAYS_PER_MONTH = DAYS_PER_YEAR / 12
# A lesion is put down to a positive FIT in the two years before it. It is put down to a FIT below the cutoff only
# within three months, as when the site's cutoff used to be lower.
AFTER_POSITIVE_DAYS, AFTER_NEGATIVE_DAYS = 730, 92
COLONOSCOPY_DAYS = 365  # a colonoscopy this soon after a FIT, and before the next, follows from it

DAY, FINDING = pl.col("fit_date"), pl.col("colonoscopy_finding")


@dataclass(frozen=True)
class Records:
    """The patients whom routine screening covers."""

    rows: pl.DataFrame  # as the cohort's, with `choosing`: the patient helps to choose a preference and judges none
    tests: pl.DataFrame  # a row for each patient and day with a FIT
    lesions: pl.DataFrame  # patient, kind, found, trigger: the day of the FIT that led to it, if one did
    exclusions: dict[str, int]

    def only(self, patients: pl.Series) -> "Records":
        wanted = pl.col("patient").is_in(patients.implode())
        return Records(self.rows.filter(wanted), self.tests.filter(wanted), self.lesions.filter(wanted), {})


def days_between(earlier: pl.Expr, later: pl.Expr) -> pl.Expr:
    return (later - earlier).dt.total_days()


def records(cohort: Cohort, cutoff: float) -> Records:
    rows = _with_dated_outcomes(cohort.rows.drop(pl.selectors.by_name(cohort.subgroups)))
    special = sum(1 << code for code in (*Colorectal.review_conditions, *Colorectal.exempting_conditions))
    routine = rows.filter(pl.col("conditions") & special == 0)
    screened = (pl.col("cancer_date").fill_null(DAY) >= DAY).fill_null(False)
    rows = routine.with_columns(pl.when(screened).then(DAY)).filter(screened.any().over("patient"))
    if rows.is_empty():
        raise InputError("--cohort", "has no patient with a FIT whom routine screening covers")
    counts = [frame["patient"].n_unique() for frame in (cohort.rows, routine, rows)]
    exclusions = {
        "Symptoms, or a condition that routine screening does not cover": counts[0] - counts[1],
        "No FIT, or none before a cancer diagnosis": counts[1] - counts[2],
    }
    ids = rows["patient_id"].unique()
    choosing = ids.filter(folds_of(ids.to_list()) < first_judging_fold())
    rows = rows.with_columns(choosing=pl.col("patient_id").is_in(choosing.implode()))
    tests = _tests(rows, cutoff)
    return Records(rows, tests, _lesions(rows, tests), exclusions)


def _with_dated_outcomes(rows: pl.DataFrame) -> pl.DataFrame:
    """A flag for cancer, adenoma or death tells of the day of the export. Where there is a date, the date is used."""

    def first(*findings: str) -> pl.Expr:
        return pl.col("colonoscopy_date").filter(FINDING.is_in(findings)).min().over("patient")

    rows = rows.with_columns(
        cancer_date=pl.min_horizontal("diagnosis_date", first("cancer")),
        advanced_date=first("advanced_adenoma"),
        adenoma_date=first("adenoma", "advanced_adenoma"),
    )
    dated = (
        pl.col("cancer_date").is_not_null().cast(pl.UInt32) * (1 << pb.CONDITION_COLORECTAL_CANCER)
        + pl.col("adenoma_date").is_not_null().cast(pl.UInt32) * (1 << pb.CONDITION_EARLIER_ADENOMA)
        + (1 << pb.CONDITION_DECEASED)
    )
    return rows.with_columns(
        pl.col("conditions") & ~dated, diagnosis_date=pl.lit(None, pl.Date), death_date=pl.lit(None, pl.Date)
    )


def _tests(rows: pl.DataFrame, cutoff: float) -> pl.DataFrame:
    """`low` and `high` bound the day's highest result, and are null without a value."""
    value, comparator = pl.col("fit_value"), pl.col("fit_comparator")
    low = pl.when(comparator.is_in(["<", "<="])).then(0.0).otherwise(value)
    high = (
        pl.when(comparator.is_in([">", ">="]))
        .then(float("inf"))
        .when(comparator == "<")
        .then(value * (1 - 1e-9))
        .otherwise(value)
    )
    tests = (
        rows.drop_nulls("fit_date")
        .with_columns(
            low=low, high=high, positive=((low >= cutoff) | (pl.col("fit_result") == "positive")).fill_null(False)
        )
        .group_by("patient", "fit_date", maintain_order=True)
        .agg(
            pl.col("row", "low", "high", "positive").max(),
            pl.col("birth_date", "sex", "cancer_date", "last_followup_date").first(),
        )
    )
    exams = rows.drop_nulls("colonoscopy_date").group_by("patient", "colonoscopy_date").agg(FINDING.min())
    exams = exams.sort("patient", "colonoscopy_date")
    tests = tests.join_asof(
        exams,
        left_on="fit_date",
        right_on="colonoscopy_date",
        by="patient",
        strategy="forward",
        tolerance=f"{COLONOSCOPY_DAYS}d",
        check_sortedness=False,
    )
    following = pl.when(pl.col("patient").shift(-1) == pl.col("patient")).then(DAY.shift(-1))
    scoped = (pl.col("colonoscopy_date") < following.fill_null(pl.date(9999, 1, 1))).fill_null(False)
    return tests.with_columns(
        pl.when(scoped).then(FINDING),
        scoped=scoped,
        first=pl.col("patient").is_first_distinct(),
        age=days_between(pl.col("birth_date"), DAY) / DAYS_PER_YEAR,
        gap_months=days_between(DAY, following) / DAYS_PER_MONTH,
    )


def _lesions(rows: pl.DataFrame, tests: pl.DataFrame) -> pl.DataFrame:
    """Each patient's cancer, and their first advanced adenoma if it came before any cancer."""
    patients = rows.filter(pl.col("patient").is_first_distinct())
    adenomas = patients.filter((pl.col("advanced_date") < pl.col("cancer_date")).fill_null(True))
    lesions = pl.concat(
        frame.select("patient", "choosing", kind=pl.lit(kind), found=column).drop_nulls()
        for kind, frame, column in (
            ("cancer", patients, "cancer_date"),
            ("advanced_adenoma", adenomas, "advanced_date"),
        )
    )
    wait = days_between(DAY, pl.col("found"))
    after_positive = pl.col("positive") & (wait <= AFTER_POSITIVE_DAYS)
    after_negative = (pl.col("scoped") | (pl.col("low") > 0)) & (wait <= AFTER_NEGATIVE_DAYS)
    return (
        lesions.join(tests, on="patient")
        .filter(wait >= 0)
        .group_by("patient", "choosing", "kind", "found")
        .agg(trigger=pl.coalesce(DAY.filter(after_positive).min(), DAY.filter(after_negative).max()))
        .sort("patient", "kind")
    )


def usual_interval_years(tests: pl.DataFrame) -> int | None:
    """The median time from a negative FIT to the next, to the nearest year; None for a single round."""
    gap = (
        tests.filter(~pl.col("positive") & ~pl.col("scoped") & (pl.col("gap_months") > 6))
        .select(pl.col("gap_months").median())
        .item()
    )
    return None if gap is None else max(1, round(float(gap) / 12))
