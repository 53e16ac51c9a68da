"""The policy as a picture: the interval by age and risk."""

import numpy as np

from nextscreen.bundle import Bundle
from nextscreen.clinical.breast.features import INTERVAL_MONTHS
from nextscreen.site.programmes import BreastSettings
from nextscreen_training.breast.generator import invented_rows
from nextscreen_training.breast.learned import risk_model
from nextscreen_training.breast.rollout import Visits
from nextscreen_training.breast.study import served
from nextscreen_training.breast.trajectories import from_table
from nextscreen_training.release.report import PolicyMap

MAP_RISKS = (0.01, 0.0125, 0.015, 0.02, 0.025, 0.03, 0.04, 0.06, 0.1)
INTERVAL_NAMES = [f"{months} months" for months in INTERVAL_MONTHS]


def policy_map(bundle: Bundle, settings: BreastSettings) -> PolicyMap:
    """Each row of the picture is an invented exam with that five-year risk, so its other horizons are typical."""
    model = risk_model(bundle)
    exams = from_table(invented_rows(2000, risk_model=model.name), model.horizons_years).risks
    nearest = np.argsort(np.abs(exams[:, -1] - np.array(MAP_RISKS)[:, None]), axis=1)[:, :25]
    typical = np.median(exams[nearest], axis=1)
    typical *= np.array(MAP_RISKS)[:, None] / typical[:, -1:]
    ages = np.unique([*range(settings.first_age, settings.last_age, 5), settings.last_age])
    rule, none = served(bundle, settings).rule, np.zeros(len(ages), np.int64)
    cells = [
        rule(Visits(none, none, ages * 1.0, np.tile(risks, (len(ages), 1)), none == 0, none * 0.0)) - 1
        for risks in typical
    ]
    return PolicyMap(
        title="Months to the next mammogram",
        x_label="Age",
        y_label="Five-year risk",
        x_ticks=[str(age) for age in ages],
        y_ticks=[f"{100 * risk:g}%" for risk in MAP_RISKS],
        levels=INTERVAL_NAMES,
        cells=[row.tolist() for row in cells],
    )
