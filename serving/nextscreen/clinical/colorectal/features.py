"""What the colorectal policy sees and may do.

The simulator compiles these functions with numba and the service runs them as they are, so they stay plain
scalar arithmetic. Logarithms and scaling are part of the ONNX graph.
"""

from collections.abc import Sequence

ACTIONS = ("colonoscopy", "fit_12", "fit_24", "fit_36")  # most to least intensive
INTERVAL_MONTHS = (0, 12, 24, 36)
COLONOSCOPY = 0
OBJECTIVES = ("qalys_gained", "net_cost", "colonoscopies")

FEATURES = (
    "age",
    "male",
    "hb_last",
    "hb_previous",
    "hb_earlier",
    "years_since_previous",
    "years_since_earlier",
    "results_seen",
    "years_since_colonoscopy",
    "cutoff",
    "years_to_last_age",
    "longest_interval_months",
    "pause_years",
)
MONOTONE_FEATURES = ("hb_last", "hb_previous", "hb_earlier")

RESULTS_SEEN = 3
MEMORY_YEARS = 10  # a result older than this, at the time of the last one, is not shown to the policy
NEVER = 1000.0  # "years since" something that has not happened
COLONOSCOPY_MEMORY_YEARS = 30.0  # a colonoscopy this long ago counts as none


def features(
    age: float,
    male: float,
    results: Sequence[float],
    years_ago: Sequence[float],
    years_since_colonoscopy: float,
    site: tuple[float, float, float, float],
) -> tuple[float, ...]:
    """The policy's input when a FIT result arrives, in the order of FEATURES.

    `results` are the last three since any colonoscopy, newest first, in µg/g. Times are whole years up to the last
    result, and NEVER where there is no such result or colonoscopy. `site` is the cutoff, the last age, the longest
    interval in months and the pause in years.
    """
    cutoff, last_age, longest_interval_months, pause_years = site
    has_previous = 1.0 if years_ago[1] <= MEMORY_YEARS else 0.0
    has_earlier = 1.0 if years_ago[2] <= MEMORY_YEARS else 0.0
    return (
        age * 1.0,
        male * 1.0,
        results[0],
        results[1] * has_previous,
        results[2] * has_earlier,
        years_ago[1] * has_previous,
        years_ago[2] * has_earlier,
        1.0 + has_previous + has_earlier,
        years_since_colonoscopy if years_since_colonoscopy < COLONOSCOPY_MEMORY_YEARS else COLONOSCOPY_MEMORY_YEARS,
        cutoff,
        last_age - age,
        longest_interval_months,
        pause_years,
    )


def allowed_actions(hb_last: float, cutoff: float, longest_interval_months: float) -> tuple[bool, bool, bool, bool]:
    """Which of ACTIONS the site's rules leave open. A FIT that would fall after the last age ends screening."""
    negative = hb_last < cutoff
    return True, negative, negative and longest_interval_months >= 24, negative and longest_interval_months >= 36
