"""How many of a cohort's patients came when they were asked."""

import numpy as np
import polars as pl

from nextscreen.clinical.dates import DAYS_PER_YEAR
from nextscreen_training.colorectal.local.haemoglobin import FEWEST, Count
from nextscreen_training.colorectal.local.records import DAY, days_between, usual_interval_years


def observed_adherence(tests: pl.DataFrame, last_age: int) -> dict[str, Count]:
    """Attendance, among those who stayed on record long enough to show it. Keys are the simulator's."""
    end = pl.min_horizontal(DAY.max(), "last_followup_date", "cancer_date")
    tests = tests.with_columns(
        years_left=days_between(DAY, end) / DAYS_PER_YEAR, years_to_export=days_between(DAY, DAY.max()) / DAYS_PER_YEAR
    )
    found = {}
    if tests["scoped"].any():
        found["colonoscopy"] = tests.filter(pl.col("positive") & (pl.col("years_to_export") >= 1))["scoped"]
    if years := usual_interval_years(tests):
        gap = (pl.col("gap_months") / 12).fill_null(np.inf)
        for name, rounds in (("after_attending", 1), ("after_missing", 2)):
            invited = (pl.col("years_left") >= (rounds + 0.5) * years) & (
                pl.col("age").floor() + rounds * years <= last_age
            )
            waiting = tests.filter(~pl.col("positive"), ~pl.col("scoped"), invited, gap > (rounds - 0.5) * years)
            found[name] = waiting.select(gap <= (rounds + 0.5) * years).to_series()
    return {name: Count(int(came.sum()), came.len()) for name, came in found.items() if came.len() >= FEWEST}
