"""The cohort's haemoglobin beside the simulator's, and a refit of the simulator to the cohort."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import optimize

from nextscreen_training.colorectal.life import LARGE, draw_lives
from nextscreen_training.colorectal.local.records import FINDING, usual_interval_years
from nextscreen_training.colorectal.model import Floats, build_model
from nextscreen_training.colorectal.parameters import Parameters
from nextscreen_training.colorectal.rounds import follow
from nextscreen_training.colorectal.strategies import Rules

LIVES = 100_000
THRESHOLDS_UG_G = (1, 2, 4, 10, 20, 50, 100, 200)
MOST_UNDECIDED = 0.01  # above this share, as with "<10" against 4, a threshold is not used
FEWEST = 100  # patients behind a share, or it is not used
PRIOR_SD = 0.7  # of each knob's logarithm: the published fit holds where the cohort says little


class Count(NamedTuple):
    events: int
    total: int


class TwoRounds(NamedTuple):
    """A row for each patient. Results are (low, high) bounds, and NaN where there is none."""

    first: Floats  # [patient, 2]
    second: Floats  # [patient, 2], after a first that was not positive
    advanced: Floats  # 1 if colonoscopy after a positive first FIT found cancer or an advanced adenoma; NaN without one


def measures(rounds: TwoRounds, cutoff: float) -> dict[str, Count]:
    """The shares on which a cohort and the simulator are compared, as far as these results allow."""
    found: dict[str, Count] = {}

    def add(name: str, bounds: Floats, threshold: float) -> bool:
        low, high = bounds[~np.isnan(bounds[:, 0])].T
        usable = low.size > 0 and np.mean((low < threshold) & (high >= threshold)) <= MOST_UNDECIDED
        if usable:
            found[f"{name} at or above {threshold:g} µg/g"] = Count(int(np.sum(low >= threshold)), low.size)
        return bool(usable)

    thresholds = sorted({*THRESHOLDS_UG_G, cutoff})
    usable = [threshold for threshold in thresholds if add("First FIT", rounds.first, threshold)]
    for threshold in thresholds:
        add("Second FIT", rounds.second, threshold)
    for threshold in usable:  # how much bleeding persists within a person
        if threshold <= cutoff / 2:
            add(
                f"After a first of {threshold:g} or more, second FIT",
                rounds.second[rounds.first[:, 0] >= threshold],
                threshold,
            )
    examined = rounds.advanced[~np.isnan(rounds.advanced)]
    found["Cancer or advanced adenoma after a positive first FIT"] = Count(int(examined.sum()), examined.size)
    return found


@dataclass(frozen=True)
class Matched:
    """A cohort's measures, and a simulated programme with the cohort's ages, interval and cutoff."""

    observed: dict[str, Count]
    first_ages: NDArray[np.int64]
    rules: Rules
    interval_years: int
    seed: int

    @classmethod
    def to(cls, tests: pl.DataFrame, rules: Rules, seed: int) -> "Matched":
        follows = (pl.col("gap_months") > 6) & ~pl.col("positive") & ~pl.col("scoped")
        known = pl.col("positive") & ~FINDING.is_in(["incomplete", "unknown"])
        firsts = tests.with_columns(
            pl.when(follows).then(pl.col("low", "high").shift(-1)).name.prefix("second_"),
            advanced=pl.when(known).then(FINDING.is_in(["advanced_adenoma", "cancer"])).cast(pl.Float64),
        ).filter("first")
        rounds = TwoRounds(
            firsts.select("low", "high").to_numpy(),
            firsts.select("second_low", "second_high").to_numpy(),
            firsts["advanced"].to_numpy(),
        )
        observed = {name: count for name, count in measures(rounds, rules.cutoff).items() if count.total >= FEWEST}
        ages = np.random.default_rng(seed).choice(firsts["age"].clip(40, 90).to_numpy().astype(np.int64), LIVES)
        return cls(observed, ages, replace(rules, last_age=95), usual_interval_years(tests) or 1, seed)

    def simulated(self, parameters: Parameters) -> dict[str, Count]:
        model = build_model(parameters.changed(adherence={"model": "full"}))
        lives = draw_lives(model, self.seed, 0, LIVES)
        first, second = follow(model, lives, self.first_ages, self.rules, self.interval_years, 2).rounds
        advanced = np.where(np.isnan(first["largest_state"]), np.nan, first["largest_state"] >= LARGE)
        bounds = (np.column_stack([each["hb"], each["hb"]]) for each in (first, second))
        return measures(TwoRounds(next(bounds), next(bounds), advanced), self.rules.cutoff)

    def refit(self, parameters: Parameters) -> Parameters:
        """Scale background bleeding, adenomas' bleeding and two spreads, on fixed lives, by weighted least squares.

        Cancers' bleeding stays as published: those that a FIT missed are mostly not on record.
        """
        given = parameters.haemoglobin

        def scaled(logs: Floats) -> Parameters:
            background, adenomas, between, within = np.exp(logs * [1, 1, 0.25, 0.25]).tolist()
            return parameters.changed(
                haemoglobin={
                    "model": "calibrated",
                    "background_ug_g": given.background_ug_g * background,
                    "lesion_ug_g": [*(level * adenomas for level in given.lesion_ug_g[:3]), *given.lesion_ug_g[3:]],
                    "person_sd": given.person_sd * between,
                    "test_sd": given.test_sd * within,
                }
            )

        def residuals(shifted: Floats) -> Floats:
            simulated = self.simulated(scaled(shifted - 10))
            gaps = [_log_odds_gap(count, simulated[name]) for name, count in self.observed.items() if name in simulated]
            return np.array([*gaps, *((shifted - 10) / PRIOR_SD)])

        # The solver's steps are relative, and must be wide enough to move whole-number results: 1% of about 10.
        fit = optimize.least_squares(
            residuals, np.full(4, 10.0), bounds=(5, 15), diff_step=0.01, xtol=1e-3, max_nfev=10
        )
        return scaled(fit.x - 10)


def _log_odds_gap(observed: Count, simulated: Count) -> float:
    """In standard errors."""
    cells = np.array([(count.events, count.total - count.events) for count in (observed, simulated)]) + 0.5
    log_odds = np.log(cells[:, 0] / cells[:, 1])
    return float((log_odds[1] - log_odds[0]) / np.sqrt(np.sum(1 / cells)))
