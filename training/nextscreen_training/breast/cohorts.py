"""Which women of a cohort count, and which of them train a policy, choose its operating point or judge it."""

import numpy as np
import polars as pl

from nextscreen.bundle import RiskModel
from nextscreen.errors import InputError
from nextscreen_training.breast.generator import HORIZONS_YEARS, MIRAI_INTERCEPTS, MIRAI_SLOPES
from nextscreen_training.breast.trajectories import WORK_UP_MONTHS, Ints, Trajectories
from nextscreen_training.release.folds import folds_of

TRAINING_FOLDS = 6  # a bundle trained on a site's table has seen the women of the first six
# Mirai returns the most at a raw score of 1. Tyrer-Cuzick has no ceiling; this one catches most percentages.
RISK_MODELS = {
    "mirai": RiskModel(
        name="mirai",
        horizons_years=list(HORIZONS_YEARS),
        highest_risks=(np.ceil(100 / (1 + np.exp(-MIRAI_INTERCEPTS - MIRAI_SLOPES))) / 100).tolist(),
    ),
    "tyrer-cuzick": RiskModel(name="tyrer-cuzick", horizons_years=[5], highest_risks=[0.5]),
}
# Calibrated five-year risks have a median near 0.02 in screening populations, and Mirai's raw scores near 0.2.
PLAUSIBLE_MEDIAN_RISK = (0.003, 0.06)
HIGHEST_CANCER_SHARE = 0.1  # of starts; the case-control table from Karolinska had 0.12
FEWEST_SCREEN_DETECTED = 0.4  # screening finds about 70% of attenders' cancers (Dembrower et al., J Digit Imaging 2020)


def routine_women(rows: pl.DataFrame, model: RiskModel) -> pl.DataFrame:
    """The rows of those whom the policy would advise, without the scores that it would not be shown."""
    risks = [f"risk_{years}y" for years in model.horizons_years]
    unused = (pl.col("risk_model") != model.name) | ~pl.col("birads").is_in([1, 2])
    kept = rows.filter(pl.col("sex").ne_missing("male"), pl.col("conditions") == 0).with_columns(
        pl.when(unused).then(None).otherwise(pl.col(risks)).name.keep()
    )
    if kept.drop_nulls(risks).is_empty():
        raise InputError("cohort", f"has no woman in routine screening with {model.name} scores in {', '.join(risks)}")
    return kept


def folds(rows: pl.DataFrame, trajectories: Trajectories) -> Ints:
    """Each trajectory's fold."""
    _, first, woman = np.unique(trajectories.patient, return_index=True, return_inverse=True)
    return folds_of(rows["patient_id"].gather(trajectories.row[first]))[woman]


def scale_problem(trajectories: Trajectories) -> str | None:
    """What is wrong, if the five-year scores cannot be a screening population's calibrated risks."""
    median = np.quantile(trajectories.risks[:, -1], 0.5, weights=trajectories.weight, method="inverted_cdf")
    if PLAUSIBLE_MEDIAN_RISK[0] <= median <= PLAUSIBLE_MEDIAN_RISK[1]:
        return None
    return f"has a median five-year risk of {median:.2g}, where calibrated risks give about 0.02 and raw scores 0.2"


def exam_problem(trajectories: Trajectories) -> str | None:
    """Without the exams that found cancers, all of them seem symptomatic and no policy could ever delay one."""
    share = trajectories.screen_detected[trajectories.cancer].mean()
    if share >= FEWEST_SCREEN_DETECTED:
        return None
    return (
        f"has an exam in the {WORK_UP_MONTHS} months before only {share:.0%} of its diagnoses. Add the screening exams "
        "that led to a diagnosis: without them delays cannot be measured"
    )


def sampling_problem(trajectories: Trajectories) -> str | None:
    """A case-control table that is not weighted back overstates the volume, as its women are at high risk."""
    share = np.average(trajectories.cancer, weights=trajectories.weight * trajectories.in_tempo)
    if share <= HIGHEST_CANCER_SHARE:
        return None
    return (
        f"has a cancer after {share:.0%} of its exams, where screening populations have 2 to 4%. If women without "
        "cancer were sampled, give the population's share with --cancer-share"
    )


def women(trajectories: Trajectories) -> int:
    return len(np.unique(trajectories.patient))


def cancers(trajectories: Trajectories) -> int:
    return len(np.unique(trajectories.patient[trajectories.cancer]))
